"""A Lightning model whose scores are its input, so that tests know what to expect."""

import collections

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import Logger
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


class History(Logger):
    """Keeps every value that is logged."""

    name, version = "history", 0

    def __init__(self):
        super().__init__()
        self.values = collections.defaultdict(list)

    def log_metrics(self, metrics, step=None):
        for name, value in metrics.items():
            self.values[name].append(value)

    def log_hyperparams(self, params):
        pass


def trainer(*callbacks, epochs=2, **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return lightning.Trainer(
        accelerator="cpu",
        max_epochs=epochs,
        callbacks=list(callbacks),
        enable_checkpointing=any(isinstance(each, ModelCheckpoint) for each in callbacks),
        **quiet | options,
    )
