"""A Lightning model whose scores are its input, so that tests know what to expect."""

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset


class Echo(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))

    def training_step(self, batch, batch_idx, dataloader_idx=0):
        return {"loss": self.weight.sum(), "y_true": batch[0], "y_score": batch[1]}

    validation_step = test_step = training_step

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def loader(y, scores):
    return DataLoader(TensorDataset(torch.tensor(y), torch.tensor(scores)), batch_size=10)
