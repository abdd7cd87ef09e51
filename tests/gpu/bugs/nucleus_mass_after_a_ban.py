"""PyTorch: nucleus sampling looks for a mass that is no longer there, once a likely token has been banned."""

import torch

REQUESTS, VOCABULARY, TOP_P = 16, 5000, 0.95


def nucleus(probabilities):
    ordered, order = probabilities.sort(descending=True)
    wanted = torch.full((REQUESTS, 1), TOP_P, device="cuda")
    last = torch.searchsorted(ordered.cumsum(-1), wanted)  # ROOT
    edge = torch.zeros_like(ordered).scatter_(1, last, 1.0)  # FAULT index-out-of-range 5000
    kept = ordered * (edge.cumsum(-1) - edge == 0)
    return order.gather(1, torch.multinomial(kept, 1)).squeeze(1)


torch.manual_seed(0)
torch.set_grad_enabled(False)
model = torch.nn.Sequential(torch.nn.Embedding(VOCABULARY, 128), torch.nn.Linear(128, VOCABULARY)).cuda()
tokens = torch.randint(0, VOCABULARY, (REQUESTS,), device="cuda")
for step in range(10):
    probabilities = (model(tokens) * 20).softmax(-1)
    if step == 7:
        repeated = probabilities.topk(3).indices[5:6]
        probabilities[5:6].scatter_(1, repeated, 0.0)  # ROOT
    tokens = nucleus(probabilities)
print(tokens.tolist())
