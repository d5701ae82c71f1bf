"""Fit a small network with DistributedDataParallel, saving a checkpoint to HDFS after each epoch."""

import io
import os
import subprocess

import torch
import torch.distributed as dist
from torch import nn

EPOCHS, STEPS, BATCH = int(os.environ["EPOCHS"]), 100, 64
CHECKPOINT = os.environ["CHECKPOINT"]


def save(state: dict[str, object]) -> None:
    data = io.BytesIO()
    torch.save(state, data)
    subprocess.run(["yarnctl", "fs", "put", "--force", "-", CHECKPOINT], input=data.getvalue(), check=True)


def load() -> dict[str, object] | None:
    found = subprocess.run(["yarnctl", "fs", "cat", CHECKPOINT], capture_output=True, check=False)
    if b"does not exist" in found.stderr:
        return None
    found.check_returncode()
    return torch.load(io.BytesIO(found.stdout))


dist.init_process_group("gloo")
rank = dist.get_rank()
model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(8, 32), nn.Tanh(), nn.Linear(32, 1)))
optimizer = torch.optim.Adam(model.parameters(), lr=0.003)

first = 0
if state := load():
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    first = state["epoch"] + 1
    print(f"rank {rank} resumes at epoch {first}")

for epoch in range(first, EPOCHS):
    torch.manual_seed(epoch * dist.get_world_size() + rank)
    for _ in range(STEPS):
        inputs = torch.randn(BATCH, 8)
        loss = nn.functional.mse_loss(model(inputs), inputs.sin().sum(dim=1, keepdim=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    if rank == 0:
        save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "epoch": epoch})
    print(f"rank {rank} of {dist.get_world_size()}: epoch {epoch} loss {loss.item():.4f}")

dist.barrier()
dist.destroy_process_group()
