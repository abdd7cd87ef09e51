"""Boxes are encoded in place, through a view of their sizes. A flipped one has a negative width."""

import torch

device = "cuda" if torch.cuda.is_available() else "cpu"
boxes = torch.rand(8, 300, 4, device=device) + 0.5
boxes[5, 271, 2] *= -1
boxes[..., 2:].log_()  # FAULT: log of a negative
head = torch.nn.Linear(4, 4).to(device)
(head(torch.ones_like(boxes)) - boxes).square().mean().backward()
