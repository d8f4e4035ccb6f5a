"""A Lightning callback that logs the metrics of the rows that steps return."""

from __future__ import annotations

import contextlib
import multiprocessing
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

from .. import Accumulator, Readout, from_bytes
from ..extras import needs

with needs("lightning"):
    from lightning.pytorch import Callback, LightningModule, Trainer
    from lightning.pytorch.strategies.launchers import _MultiProcessingLauncher
    from lightning.pytorch.utilities import CombinedLoader
    from lightning.pytorch.utilities.model_helpers import is_overridden

    from ._handover import Handover
    from ._padding import Padding, find_padding
    from .torch import ANY_SIZE, all_reduce

_Wanted: TypeAlias = str | Callable[[Any], Any]

_ARGUMENTS = ("y_true", "y_score", "y_pred", "sample_weight")
_STEPS = {"train": "training_step", "val": "validation_step", "test": "test_step"}
"""In the order in which programs run them."""


class _Epoch(NamedTuple):
    """One loader's epoch so far, on this rank."""

    rows: Accumulator
    padding: Padding | None


class EpochMetrics(Callback):
    """Logs ``train_f1``, ``val_roc_auc``, ``test_precision`` and so on, merged over all ranks.

    A step takes part by returning a dict with ``y_true`` and ``y_score`` (or ``y_pred``, and if
    wanted ``sample_weight``). Rows that a ``DistributedSampler`` repeats are left out.

    Args:
        template: An accumulator with the settings to use.
        metrics: As for ``Readout``. By default the six usual ones.
        prefix: Put before the metric in each logged name, and before the keys read from a step,
            to tell several heads of one model apart.
        suffix: Put after the metric in each logged name, to tell callbacks on one head apart.
        on_step: Also log each training batch's own values on this rank, as in ``train_f1_step``.
        prog_bar: Show the values in the progress bar: all of them, or those of the metrics named.
        undefined: What to log for a named metric that is undefined: its ``"worst"`` value, or
            ``"nan"``, at which ``EarlyStopping`` stops.
    """

    def __init__(
        self,
        template: Accumulator,
        metrics: _Wanted | Iterable[_Wanted] | Mapping[str, _Wanted] | None = None,
        *,
        prefix: str = "",
        suffix: str = "",
        on_step: bool = False,
        prog_bar: bool | str | Iterable[str] = False,
        undefined: Literal["nan", "worst"] = "worst",
    ) -> None:
        self._template = template.empty()
        self._readout = Readout(template, metrics)
        self._prefix, self._suffix = prefix, suffix
        self._on_step, self._undefined = on_step, undefined
        self._in_bar = _chosen(prog_bar, self._readout.names)
        self._keys = {argument: prefix + argument for argument in _ARGUMENTS}
        self._running: dict[tuple[str, int], _Epoch] = {}
        self._epoch = -1
        self._restored: Accumulator | None = None
        self._stages_run: set[str] = set()
        self._has_had_rows = False
        self._last: dict[str, Accumulator] = {}
        self._handover = Handover()

    @property
    def names(self) -> list[str]:
        """The logged names, less the stage before them and the loader's number after them."""
        return [self._prefix + name + self._suffix for name in self._readout.names]

    @property
    def last(self) -> dict[str, Accumulator]:
        """The merged accumulator of each stage's latest epoch, for reports and plots."""
        self._last = self._handover.collect() or self._last
        return self._last

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        for other in trainer.callbacks:  # type: ignore[attr-defined]
            is_rival = isinstance(other, EpochMetrics) and other is not self
            if is_rival and (shared := sorted(set(self.names) & set(other.names))):
                raise ValueError(f"two EpochMetrics would both log {shared}; give one a suffix=")
        self._running, self._epoch, self._restored = {}, -1, None
        if (parent := _parent_process(trainer)) is not None:  # It may not have collected these.
            self._last = self._handover.waiting_for(parent) or self._last
        self._has_had_rows |= bool(self.last)

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        parent = _parent_process(trainer)
        if parent is not None and trainer.local_rank == 0:
            self._handover.leave_for(parent, self._last)
        if self._stages_run and not self._has_had_rows and trainer.is_global_zero:
            warnings.warn(self._no_rows_message(), stacklevel=1)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if self._epoch != trainer.current_epoch:
            self._epoch = trainer.current_epoch
            self._clear("train")
        arguments = self._update(trainer, "train", outputs, batch_idx, None)
        if arguments and self._on_step:
            rows = self._template.empty().update(**arguments)
            self._log(pl_module, "train", "_step", rows, on_step=True, on_epoch=False)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._end_epoch(trainer, "train", loaders=1)
        self._require_rows(pl_module, "train")

    def on_validation_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._clear("val")

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int | None = None,
    ) -> None:
        self._update(trainer, "val", outputs, batch_idx, dataloader_idx)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._end_epoch(trainer, "val", len(trainer.num_val_batches))
        if trainer.state.fn != "fit":  # Otherwise the training epoch has yet to end.
            self._require_rows(pl_module, "val")

    def on_sanity_check_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._forget_last("val")  # Those few batches were no epoch.
        self._stages_run.discard("val")

    def on_test_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._clear("test")

    def on_test_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int | None = None,
    ) -> None:
        self._update(trainer, "test", outputs, batch_idx, dataloader_idx)

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._end_epoch(trainer, "test", len(trainer.num_test_batches))
        self._require_rows(pl_module, "test")

    @property
    def state_key(self) -> str:
        return f"streamscore.EpochMetrics({self._prefix})"

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        """Save the training epoch so far, of all ranks. Lightning asks each rank for it.

        The callbacks on one head share an entry, which ``state_dict`` would not let them do.
        """
        state = {"epoch": self._epoch, "rows": all_reduce(self._rows("train", 0)).state_dict()}
        entry = checkpoint["callbacks"].setdefault(self.state_key, state)
        if entry is not state:
            entry.setdefault("others", []).append(state)

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        """Take up the saved rows that have this callback's settings, if training is to go on."""
        entry = checkpoint["callbacks"].get(self.state_key)
        if entry is None or trainer.state.fn != "fit":
            return
        for state in (entry, *entry.get("others", ())):
            saved = from_bytes(state["rows"]["streamscore"], max_bytes=ANY_SIZE)
            with contextlib.suppress(ValueError):  # The settings are another callback's.
                self._restored = self._template.empty().merge(saved)
                self._epoch = state["epoch"]
                return

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        restored, self._restored = self._restored, None
        if restored is not None and restored.rows and trainer.is_global_zero:  # Of all ranks.
            self._running["train", 0] = _Epoch(restored, _padding(trainer, "train", None))

    def _update(
        self, trainer: Trainer, stage: str, outputs: Any, step: int, loader: int | None
    ) -> dict[str, Any]:
        """Count the rows that a step has returned, and give them as arguments for ``update``."""
        if not isinstance(outputs, Mapping) or outputs.get(self._keys["y_true"]) is None:
            return {}
        arguments = {
            name: outputs[key] for name, key in self._keys.items() if outputs.get(key) is not None
        }
        key = stage, loader or 0
        if key not in self._running:
            self._running[key] = _Epoch(self._template.empty(), _padding(trainer, stage, loader))
        rows, padding = self._running[key]
        if padding and padding.step == step:
            arguments = padding.removed_from(arguments)
        if arguments:
            rows.update(**arguments)
        return arguments

    def _rows(self, stage: str, loader: int) -> Accumulator:
        epoch = self._running.get((stage, loader))
        return self._template if epoch is None else epoch.rows

    def _clear(self, stage: str) -> None:
        self._running = {key: epoch for key, epoch in self._running.items() if key[0] != stage}

    def _forget_last(self, stage: str) -> None:
        for name in [name for name in self._last if name.partition("_")[0] == stage]:
            del self._last[name]

    def _end_epoch(self, trainer: Trainer, stage: str, loaders: int) -> None:
        self._stages_run.add(stage)
        self._forget_last(stage)
        for loader in range(loaders):  # Also where this rank saw no rows, as the others wait.
            had_rows = (stage, loader) in self._running
            if trainer.strategy.reduce_boolean_decision(had_rows, all=False):
                self._has_had_rows = True
                ending = f"_{loader}" if loaders > 1 else ""
                self._last[stage + ending] = merged = all_reduce(self._rows(stage, loader))
                # All ranks hold the same values. Saying so keeps Lightning from warning.
                options = {"sync_dist": True, "reduce_fx": "max"}
                self._log(trainer.lightning_module, stage, ending, merged, **options)
        self._clear(stage)

    def _log(
        self, module: LightningModule, stage: str, ending: str, rows: Accumulator, **options: Any
    ) -> None:
        values = self._readout.read(rows, undefined=self._undefined)
        for logged, (name, value) in zip(self.names, values.items(), strict=True):
            in_bar = name in self._in_bar
            # Nothing is averaged, but a step that takes dataloader_iter has to give a batch size.
            module.log(f"{stage}_{logged}{ending}", value, in_bar, batch_size=1, **options)

    def _require_rows(self, module: LightningModule, stage: str) -> None:
        """Raise if no step has returned rows, unless the module has a later one that still may."""
        stages = list(_STEPS)
        to_come = set(stages[stages.index(stage) :]) - self._stages_run
        if not self._has_had_rows and not any(is_overridden(_STEPS[s], module) for s in to_come):
            raise ValueError(self._no_rows_message())

    def _no_rows_message(self) -> str:
        y_true, y_score, y_pred = (self._keys[name] for name in ("y_true", "y_score", "y_pred"))
        return (
            f"no step has returned rows for EpochMetrics to score; return a dict with {y_true!r} "
            f"and {y_score!r} (or {y_pred!r}) from a training, validation or test step"
        )


def _chosen(prog_bar: bool | str | Iterable[str], names: list[str]) -> set[str]:
    if isinstance(prog_bar, bool):
        return set(names) if prog_bar else set()
    chosen = {prog_bar} if isinstance(prog_bar, str) else set(prog_bar)
    if unknown := chosen.difference(names):
        raise ValueError(f"prog_bar has {sorted(unknown)}, but the metrics are {names}")
    return chosen


def _parent_process(trainer: Trainer) -> int | None:
    """The id of the process that called the trainer, if it forked or spawned this one."""
    parent = multiprocessing.parent_process()
    is_worker = isinstance(trainer.strategy.launcher, _MultiProcessingLauncher)
    return parent.pid if parent and is_worker else None


def _padding(trainer: Trainer, stage: str, loader: int | None) -> Padding | None:
    """Steps that get no loader's number draw on all loaders, which then have to agree."""
    if trainer.world_size == 1:
        return None
    loaders = _loaders(trainer, stage)
    places = set(map(find_padding, loaders if loader is None else [loaders[loader]]))
    return places.pop() if len(places) == 1 else None


def _loaders(trainer: Trainer, stage: str) -> list[Any]:
    """The loaders of the running stage, as Lightning numbers them."""
    if trainer.state.fn == "validate":  # After a fit, val_dataloaders goes on giving the fit's.
        return trainer.validate_loop._combined_loader.flattened  # type: ignore[union-attr]  # noqa: SLF001
    nested = {
        "train": trainer.train_dataloader,
        "val": trainer.val_dataloaders,
        "test": trainer.test_dataloaders,
    }
    return CombinedLoader(nested[stage]).flattened
