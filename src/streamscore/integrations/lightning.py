"""A Lightning callback that logs metrics once per epoch."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from .. import Accumulator
from ..extras import needs

with needs("lightning"):
    from lightning.pytorch import Callback, LightningModule, Trainer

    from .torch import all_reduce, padding_rows

_ARGUMENTS = ("y_true", "y_score", "y_pred", "sample_weight")


class EpochMetrics(Callback):
    """Logs ``train_f1``, ``val_roc_auc``, ``test_precision`` and so on, merged over all ranks.

    A step takes part by returning a dict with ``y_true`` and ``y_score`` (or ``y_pred``, and if
    wanted ``sample_weight``). Rows that a ``DistributedSampler`` repeats are left out.

    Args:
        template: An accumulator with the settings to use.
        metrics: Names as for ``Accumulator.read``. By default the six usual ones.
        prefix: Put before the metric in each logged name, and before the keys read from a step,
            to tell several heads of one model apart.

    Attributes:
        last: The merged accumulator of each stage's latest epoch, for reports and plots.
    """

    def __init__(
        self, template: Accumulator, metrics: Iterable[str] | None = None, *, prefix: str = ""
    ) -> None:
        self.last: dict[str, Accumulator] = {}
        self._template = template.empty()
        self._names = template.metric_names(metrics)
        self._prefix = prefix
        self._keys = {argument: prefix + argument for argument in _ARGUMENTS}
        self._running: dict[tuple[str, int], Accumulator] = {}
        self._epoch = -1
        self._restored: dict[str, Any] = {}

    def _update(self, stage: str, outputs: Any, loaders: Any, batch: int, index: int = 0) -> None:
        if not isinstance(outputs, Mapping) or self._keys["y_true"] not in outputs:
            return
        given = {argument: outputs[key] for argument, key in self._keys.items() if key in outputs}
        if loaders is not None and _ends_in_padding(
            _each(loaders)[index], batch, len(given["y_true"])
        ):
            given = {argument: values[:-1] for argument, values in given.items()}
        self._accumulator(stage, index).update(**given)

    def _accumulator(self, stage: str, index: int = 0) -> Accumulator:
        if (stage, index) not in self._running:
            self._running[stage, index] = self._template.empty()
        return self._running[stage, index]

    def _clear(self, stage: str) -> None:
        self._running = {key: m for key, m in self._running.items() if key[0] != stage}

    def _log(self, stage: str, module: LightningModule, loaders: int = 1) -> None:
        for index in range(loaders):  # Also where this rank saw no rows, as the others wait.
            merged = all_reduce(self._accumulator(stage, index))
            suffix = f"_{index}" if loaders > 1 else ""
            if merged.rows:
                self.last[stage + suffix] = merged
                values = {f"{stage}_{self._prefix}{n}{suffix}": merged.read(n) for n in self._names}
                # All ranks hold the same values. Saying so keeps Lightning from warning.
                module.log_dict(values, sync_dist=True, reduce_fx="max")
        self._clear(stage)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._clear("train")
        if self._restored and trainer.is_global_zero:  # The checkpoint holds all ranks' rows.
            self._epoch = self._restored["epoch"]
            self._accumulator("train").load_state_dict(self._restored["rows"])
        self._restored = {}

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if self._epoch != trainer.current_epoch:
            self._epoch = trainer.current_epoch
            self._clear("train")
        self._update("train", outputs, _if_sharded(trainer, "train_dataloader"), batch_idx)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log("train", pl_module)

    def on_validation_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._clear("val")

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        self._update(
            "val", outputs, _if_sharded(trainer, "val_dataloaders"), batch_idx, dataloader_idx
        )

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log("val", pl_module, len(_each(trainer.val_dataloaders)))

    def on_test_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._clear("test")

    def on_test_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        self._update(
            "test", outputs, _if_sharded(trainer, "test_dataloaders"), batch_idx, dataloader_idx
        )

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log("test", pl_module, len(_each(trainer.test_dataloaders)))

    @property
    def state_key(self) -> str:
        return f"streamscore.EpochMetrics({self._prefix})"

    def state_dict(self) -> dict[str, Any]:
        """The training epoch so far, on all ranks. Lightning asks each rank for it."""
        return {"epoch": self._epoch, "rows": all_reduce(self._accumulator("train")).state_dict()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._restored = state_dict


def _if_sharded(trainer: Trainer, loaders: str) -> Any:
    return getattr(trainer, loaders) if trainer.world_size > 1 else None


def _each(loaders: Any) -> list[Any]:
    if isinstance(loaders, Mapping):
        return list(loaders.values())
    several = isinstance(loaders, list | tuple) and all(hasattr(x, "sampler") for x in loaders)
    return list(loaders) if several else [loaders]


def _ends_in_padding(loader: Any, batch: int, rows: int) -> bool:
    """Whether this batch ends with its sampler's last row, and that row is a repeat."""
    sampler, size = getattr(loader, "sampler", None), getattr(loader, "batch_size", None)
    return bool(
        size
        and padding_rows(sampler)
        and batch * size + rows == len(loader.sampler)
        and batch == len(loader) - 1
    )
