"""Print transformers' SegFormer-B0 training steps per second, on crops that are already in memory.

training_steps.py DEVICE bf16|float32 BATCH STEPS
"""

import sys
import time

import torch
import transformers

device, precision, batch, steps = *sys.argv[1:3], *map(int, sys.argv[3:])
network = transformers.SegformerForSemanticSegmentation(transformers.SegformerConfig(num_labels=6))
network.to(device, memory_format=torch.channels_last).train()
optimiser = torch.optim.AdamW(network.parameters(), fused=True)
crops = torch.randn(batch, 3, 512, 512, device=device).to(memory_format=torch.channels_last)
labels = torch.randint(6, (batch, 512, 512), device=device)
for step in range(-max(steps // 4, 1), steps):  # the first ones warm up
    if step == 0:
        float(next(network.parameters()).detach().sum())  # waits for the device
        started = time.perf_counter()
    with torch.autocast(device, torch.bfloat16, enabled=precision == "bf16"):
        loss = network(crops, labels).loss
    loss.backward()
    optimiser.step()
    optimiser.zero_grad()
float(next(network.parameters()).detach().sum())
print(steps / (time.perf_counter() - started))
