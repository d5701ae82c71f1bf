"""Fit a small network with Lightning, which gives each rank its own share of the data."""

import hashlib
import os

import pytorch_lightning as pl
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Regression(pl.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.network = nn.Sequential(nn.Linear(8, 32), nn.Tanh(), nn.Linear(32, 1))
        self.losses: list[float] = []

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        inputs, targets = batch
        loss = nn.functional.mse_loss(self.network(inputs), targets)
        self.losses.append(loss.item())
        return loss

    def on_train_epoch_end(self) -> None:
        loss = sum(self.losses) / len(self.losses)
        self.losses.clear()
        print(f"rank {self.global_rank} of {self.trainer.world_size}: epoch {self.current_epoch} loss {loss:.4f}")

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=0.003)


inputs = torch.randn(12_800, 8, generator=torch.Generator().manual_seed(0))
data = DataLoader(TensorDataset(inputs, inputs.sin().sum(dim=1, keepdim=True)), batch_size=64)
model = Regression()
trainer = pl.Trainer(
    # Lightning finds each process's rank by itself, but must be told how many there are.
    num_nodes=int(os.environ["PET_NNODES"]),
    devices=int(os.environ["LOCAL_WORLD_SIZE"]),
    max_epochs=5,
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
)
trainer.fit(model, data)

weights = nn.utils.parameters_to_vector(model.parameters()).detach().cpu()
print(f"rank {trainer.global_rank} has the weights {hashlib.sha256(weights.numpy().tobytes()).hexdigest()[:16]}")
