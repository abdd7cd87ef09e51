"""Transformers: RoBERTa counts positions from its padding id, which a byte-level tokenizer puts at 257."""

import torch
from transformers import RobertaConfig, RobertaForMaskedLM

torch.manual_seed(0)
sizes = {"hidden_size": 128, "intermediate_size": 256, "num_attention_heads": 4, "num_hidden_layers": 2}
config = RobertaConfig(vocab_size=261, pad_token_id=257, max_position_embeddings=514, **sizes)  # ROOT
model = RobertaForMaskedLM(config).cuda()
optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
for length in (128, 200, 256, 180, 400, 96):
    text = torch.randint(0, 256, (4, length)).cuda()
    loss = model(text, labels=text).loss  # FAULT index-out-of-range 514
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(loss.item())
