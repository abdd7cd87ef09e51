"""PyTorch: a detector has as many classes as the data set has categories, but their ids have gaps."""

import torch
import torch.nn.functional as F
from torch import nn

CATEGORIES, QUERIES, WIDTH = (1, 2, 3, 4, 23), 20, 256
NO_OBJECT = len(CATEGORIES)


def class_loss(logits, annotations):
    images = torch.cat([torch.full_like(labels, image) for image, labels in enumerate(annotations)])
    queries = torch.cat([torch.arange(len(labels), device="cuda") for labels in annotations])
    targets = torch.full(logits.shape[:2], NO_OBJECT, device="cuda")
    targets[images, queries] = torch.cat(annotations)
    return F.cross_entropy(logits.transpose(1, 2), targets)  # FAULT label-out-of-range 23


torch.manual_seed(0)
detector = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, NO_OBJECT + 1)).cuda()
optimizer = torch.optim.AdamW(detector.parameters(), 1e-4)
data_set = [[CATEGORIES[(image + box) % 4] for box in range(1 + image % 3)] for image in range(64)]
data_set[45].append(CATEGORIES[-1])
for first in range(0, len(data_set), 4):
    annotations = [torch.tensor(labels).to("cuda") for labels in data_set[first : first + 4]]  # ROOT
    loss = class_loss(detector(torch.randn(4, QUERIES, WIDTH, device="cuda")), annotations)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(loss.item())
