"""Log metrics per epoch in Lightning, and keep the checkpoint with the best ROC-AUC."""

import tempfile

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.utils.data import DataLoader, TensorDataset

import streamscore as ss
from streamscore.integrations.lightning import EpochMetrics


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(8, 3)

    def training_step(self, batch):
        features, labels = batch
        logits = self.linear(features)
        loss = torch.nn.functional.cross_entropy(logits, labels)
        return {"loss": loss, "y_true": labels, "y_score": logits}

    validation_step = training_step

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


if __name__ == "__main__":
    torch.manual_seed(0)
    x = torch.randn(1200, 8)
    y = (x[:, :3] + torch.randn(1200, 3) / 2).argmax(dim=1)
    train, val = (DataLoader(TensorDataset(x[i::2], y[i::2]), batch_size=50) for i in (0, 1))
    metrics = EpochMetrics(ss.MulticlassMetrics(3, score_type="logit"))
    with tempfile.TemporaryDirectory() as folder:
        best = ModelCheckpoint(folder, monitor="val_roc_auc", mode="max")
        trainer = lightning.Trainer(max_epochs=3, logger=False, callbacks=[metrics, best])
        trainer.fit(Model(), train, val)
    print(metrics.last["val"].report())
