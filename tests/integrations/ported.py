"""One Lightning module that logs in each of the usual ways, with torchmetrics' metrics or ours."""

import lightning
import torch
from integrations.echo import History
from torch.utils.data import DataLoader, TensorDataset
from torchmetrics import MetricCollection, classification

import streamscore as ss
from streamscore.integrations.torchmetrics import Metric, Metrics

CLASSES, IGNORED = 3, -100


def theirs():
    options = {"num_classes": CLASSES, "ignore_index": IGNORED}
    return classification.MulticlassAccuracy(average="micro", **options), MetricCollection(
        {
            "f1": classification.MulticlassF1Score(**options),
            "precision": classification.MulticlassPrecision(**options),
            "roc_auc": classification.MulticlassAUROC(**options),
        }
    )


def ours():
    template = ss.MulticlassMetrics(CLASSES, score_type="logit", ignore_label=IGNORED)
    return Metric(template, "accuracy"), Metrics(template, ["f1", "precision", "roc_auc"])


class Tagger(lightning.LightningModule):
    def __init__(self, build_metrics):
        super().__init__()
        torch.manual_seed(0)
        self.layer = torch.nn.Conv1d(4, CLASSES, 1)
        self.accuracy, collection = build_metrics()
        self.train_metrics = collection.clone(prefix="train_")
        self.val_metrics = collection.clone(prefix="val_")
        self.val_accuracy = self.accuracy.clone()

    def training_step(self, batch):
        features, target = batch
        logits = self.layer(features)  # (N, C, T)
        self.accuracy(logits.argmax(dim=1), target)
        self.log("accuracy", self.accuracy, on_step=True, on_epoch=True, prog_bar=True)
        self.train_metrics(logits, target)
        self.log_dict(self.train_metrics, on_step=True, on_epoch=True)
        return torch.nn.functional.cross_entropy(logits, target)

    def validation_step(self, batch):
        features, target = batch
        logits = self.layer(features)
        self.val_metrics.update(logits, target)
        self.val_accuracy.update(preds=logits, target=target)
        self.log("val_accuracy", self.val_accuracy, prog_bar=True)

    def on_validation_epoch_end(self):
        self.log_dict(self.val_metrics.compute(), sync_dist=True)
        self.val_metrics.reset()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.5)


def logged(module, new_trainer):
    """All that the logger gets in two epochs, and the progress bar at the end."""
    torch.manual_seed(1)
    features = torch.randn(122, 4, 8)
    target = (features[:, :CLASSES] + torch.randn(122, CLASSES, 8)).argmax(dim=1)
    target[::3, -2:] = IGNORED
    train, val = (DataLoader(TensorDataset(features[i::2], target[i::2]), 16) for i in (0, 1))
    history = History()
    run = new_trainer(epochs=2, logger=history, log_every_n_steps=1)
    run.fit(module, train, val)
    in_logger = {
        (name, i): value for name, each in history.values.items() for i, value in enumerate(each)
    }
    return in_logger | run.progress_bar_metrics
