"""vLLM: a request asks for a nucleus of zero, and the filter drops even its most likely token."""

import torch
from torch import nn

REQUESTS, VOCABULARY = 12, 6000


def sample(logits, top_p):
    best, tokens = logits.topk(40)
    probabilities = best.softmax(-1)
    before = probabilities.cumsum(-1) - probabilities
    probabilities = probabilities.masked_fill(before >= top_p[:, None], 0.0)  # ROOT
    probabilities = probabilities / probabilities.sum(-1, keepdim=True)  # ROOT
    choice = torch.multinomial(probabilities, 1)  # FAULT invalid-value nan
    return tokens.gather(1, choice).squeeze(1)


torch.manual_seed(0)
torch.set_grad_enabled(False)
model = nn.Sequential(nn.Embedding(VOCABULARY, 256), nn.Linear(256, 256), nn.GELU(), nn.Linear(256, VOCABULARY)).cuda()
tokens, asked = torch.randint(0, VOCABULARY, (REQUESTS,), device="cuda"), [0.9] * REQUESTS
for step in range(16):
    if step == 11:
        asked[4] = 0.0
    top_p = torch.tensor(asked, device="cuda")  # ROOT
    tokens = sample(model(tokens), top_p)
print(tokens.tolist())
