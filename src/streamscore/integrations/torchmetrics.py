"""A ``torchmetrics.Metric`` over an accumulator, and a collection whose metrics share one."""

from __future__ import annotations

import contextvars
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from .. import Accumulator, Readout, from_bytes
from ..extras import needs

with needs("torchmetrics"):
    import torch
    import torchmetrics
    from torch import Tensor
    from torchmetrics.utilities.distributed import gather_all_tensors

    from .torch import ANY_SIZE, all_reduce

_Wanted: TypeAlias = str | Callable[[Any], Any]
_Undefined: TypeAlias = Literal["nan", "worst"]

_STATE = "rows"
"""The name of a metric's one state, which is also its key in a ``state_dict``."""
_SET_EVERY_STEP = frozenset({"_computed", "_forward_cache", "_update_count"})
"""torchmetrics' own attributes. ``Module.__setattr__`` takes about as long as a whole update."""


class _Selection(NamedTuple):
    """One of the values of a readout, which the other metrics of a collection may share."""

    readout: Readout
    name: str


class _Reading:
    """Rows that are being read, and the values that have been read from them."""

    def __init__(self, accumulator: Accumulator) -> None:
        self.accumulator = accumulator
        self._values: dict[Readout, dict[str, float]] = {}

    def value(self, metric: _Selection | Callable[[Any], Any], undefined: _Undefined) -> Any:
        if not isinstance(metric, _Selection):
            return metric(self.accumulator)
        readout, name = metric
        if readout not in self._values:
            self._values[readout] = readout.read(self.accumulator, undefined=undefined)
        return self._values[readout][name]


_gathered_by_collection = contextvars.ContextVar[dict[Readout, _Reading] | None](
    "gathered_by_collection", default=None
)
"""While ``Metrics.compute`` runs: all ranks' rows, which its first member gathers for the rest."""


class _Rows(list[Tensor]):
    """The state of a metric, or of all those in a compute group.

    torchmetrics compares, saves and merges a state as a list of tensors. To it, this is a list of
    one tensor: the accumulator's bytes, which are made only when it looks.
    """

    def __init__(self, accumulator: Accumulator, origin: uuid.UUID | None = None) -> None:
        self.accumulator = accumulator
        self.origin = origin or uuid.uuid4()
        """The same for these rows and all copies of them, whatever is added later."""
        self.counted_by = self.update_count = 0
        """The ``id`` and the ``update_count`` of the metric that brought the latest batch."""
        self.readings: dict[tuple[object, ...], _Reading] = {}
        """Those made since that batch, so that a group reads its rows once."""

    def __iter__(self) -> Iterator[Tensor]:
        yield _as_tensor(self.accumulator)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Rows, (self.accumulator, self.origin)


class Metric(torchmetrics.Metric):
    """One metric, to use wherever one of torchmetrics' own would be.

    Args:
        template: An accumulator with the settings to use. Unless it has a ``class_axis``, classes
            are on the second axis, as everywhere in torchmetrics.
        metric: A name as for ``Accumulator.read``, or a function of the accumulator. A function
            may give an array, such as a confusion matrix.
        undefined: What a named metric gives where it is undefined: its ``"worst"`` value, which
            early stopping and checkpoints can compare, or ``"nan"``.
        **kwargs: As for ``torchmetrics.Metric``, such as ``sync_on_compute``.
    """

    is_differentiable = False
    full_state_update = False
    rows: _Rows

    def __init__(
        self,
        template: Accumulator,
        metric: _Wanted | _Selection,
        *,
        undefined: _Undefined = "worst",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._metric = metric if callable(metric) else _selection(template, metric)
        self._task, class_axis = template.settings.task, template.settings.class_axis
        self._has_own_axis = class_axis is not None
        if class_axis is None and self._task != "binary":
            class_axis = 1
        self._template = template.empty(class_axis=class_axis)
        self._undefined = undefined
        self._forgotten: uuid.UUID | None = None  # The origin of the rows that reset dropped.
        if isinstance(self._metric, _Selection):
            readout, name = self._metric
            # torchmetrics expects one class for each metric, and so refuses to set this.
            vars(self)["higher_is_better"] = readout.higher_is_better(name)
        self.add_state(_STATE, [])

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def update(self, preds: Tensor, target: Tensor, sample_weight: Tensor | None = None) -> None:
        """Add a batch. Floating-point ``preds`` are scores, and any others are predicted labels."""
        rows, count = self.rows, self._update_count + 1
        # Calling a collection calls every metric of a compute group. The first counts for all.
        if rows.counted_by == id(self) or count > rows.update_count:
            self._add(rows.accumulator, preds, target, sample_weight)
            rows.counted_by, rows.update_count = id(self), count
            rows.readings.clear()
        vars(self)["_update_count"] = count

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        """Add a batch as ``update`` does, and return the value of that batch alone."""
        if self._is_synced:
            raise RuntimeError("this metric holds the rows of all ranks; call unsync() first")
        self.update(*args, **kwargs)
        rows, key = self.rows, (self._update_count, self.dist_sync_on_step, self.process_group)
        if (reading := rows.readings.get(key)) is None:
            batch = self._batch_alone(*args, **kwargs)
            reading = _Reading(self._of_all_ranks(batch) if self.dist_sync_on_step else batch)
            rows.readings[key] = reading
        value = self._value(reading)
        self._forward_cache = value  # type: ignore[assignment]  # Lightning logs it for the step.
        return value

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def compute(self) -> Tensor:
        """The value of all rows since the last ``reset``. Every rank must call it."""
        return self._value(self._total())

    def merged(self) -> Accumulator:
        """A copy of the rows behind ``compute``, for reports and plots. Every rank must call it."""
        return self._total().accumulator.copy()

    def reset(self) -> None:
        """Forget all rows."""
        if self.update_called:
            self._forgotten = self.rows.origin
        super().reset()
        self.rows = _Rows(self._template.empty())

    def _add(self, m: Accumulator, preds: Tensor, target: Tensor, weights: Tensor | None) -> None:
        are_scores = preds.is_floating_point()
        if self._task == "multiclass" and are_scores:
            are_scores = not preds.ndim == target.ndim == 1  # Scores would need a class axis.
        if preds.ndim > 1 and preds.shape == target.shape and self._are_masks(are_scores):
            self._refuse_if_one_hot(preds, target, are_scores)
            # With length 1 wherever a class axis could be, no mask can pass for one-hot rows.
            preds, target = preds[:, None, ..., None], target[:, None, ..., None]
        _update(m, preds, target, are_scores, weights)

    def _are_masks(self, are_scores: bool) -> bool:
        """Whether each entry is a row, in ``preds`` and a ``target`` of the same shape."""
        if self._has_own_axis:
            return False  # The accumulator goes by that.
        return self._task == "binary" or (self._task == "multiclass" and not are_scores)

    def _refuse_if_one_hot(self, preds: Tensor, target: Tensor, are_scores: bool) -> None:
        """Where the second axis could hold the classes, an accumulator without one takes a look."""
        if target.shape[1] == (2 if self._task == "binary" else self._template.settings.width):
            probe = self._template.empty(class_axis=None, ranking=False)
            _update(probe, preds[..., None].cpu(), target[..., None].cpu(), are_scores, None)

    def _batch_alone(self, *args: Any, **kwargs: Any) -> Accumulator:
        """One batch's rows. They go through ``update``, which a subclass may have changed."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), rows=_Rows(self._template.empty()))
        type(self).update(twin, *args, **kwargs)
        return twin.rows.accumulator

    def _total(self) -> _Reading:
        rows, is_shared = self.rows, self.sync_on_compute and not self._is_synced
        if rows.origin == self._forgotten:
            raise RuntimeError(
                f"{self} was reset, but its compute group was not, and has given it the old rows "
                "back; log or reset the whole collection, or keep this metric outside it"
            )
        if is_shared and self.distributed_available_fn():
            return self._gathered_total()
        if (reading := rows.readings.get(("total",))) is None or not self.compute_with_cache:
            rows.readings["total",] = reading = _Reading(rows.accumulator)
        return reading

    def _gathered_total(self) -> _Reading:
        """All ranks' rows. Caches and compute groups differ by rank, so they spare no gather."""
        gathered = _gathered_by_collection.get()
        if gathered is None or not isinstance(self._metric, _Selection):
            return _Reading(self._of_all_ranks(self.rows.accumulator))
        if (readout := self._metric.readout) not in gathered:
            gathered[readout] = _Reading(self._of_all_ranks(self.rows.accumulator))
        return gathered[readout]

    def _of_all_ranks(self, m: Accumulator) -> Accumulator:
        if not self.distributed_available_fn():
            return m
        if self.dist_sync_fn is None:
            return all_reduce(m, self.process_group)
        return self._gathered(m, self.dist_sync_fn, self.process_group)

    def _gathered(self, m: Accumulator, gather: Callable[..., Any], group: Any) -> Accumulator:
        return self._from_tensors(gather(_as_tensor(m).to(self.device), group=group))

    def _from_tensors(self, states: Iterable[Tensor]) -> Accumulator:
        total = self._template.empty()
        for state in states:
            total.merge(from_bytes(state.cpu().numpy().tobytes(), max_bytes=ANY_SIZE))
        return total

    def _value(self, reading: _Reading) -> Tensor:
        found = reading.value(self._metric, self._undefined)
        try:
            value = torch.tensor(found)
        except (RuntimeError, TypeError):
            raise TypeError(
                f"a metric's function must return a number or an array, not {type(found).__name__}"
            ) from None
        # float32 is what torchmetrics gives, and what every device has.
        return value.to(self.device, torch.float32 if value.is_floating_point() else None)

    # The rest adapts torchmetrics' own machinery to a state that is not made of tensors.

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _SET_EVERY_STEP:
            vars(self)[name] = value
        elif name == _STATE:  # A compute group shares its rows. Loading and merging give tensors.
            is_shared = isinstance(value, _Rows)
            vars(self)[name] = value if is_shared else _Rows(self._from_tensors(value))
        else:
            super().__setattr__(name, value)

    def _wrap_update(self, update: Callable[..., Any]) -> Callable[..., Any]:
        return update  # The wrapper would cost more than the update, which records no gradients.

    def _wrap_compute(self, compute: Callable[..., Any]) -> Callable[..., Any]:
        return compute  # The wrapper would gather a collection's rows once for each member.

    def _sync_dist(
        self, dist_sync_fn: Callable[..., Any] = gather_all_tensors, process_group: Any = None
    ) -> None:
        group = process_group or self.process_group
        self.rows = _Rows(self._gathered(self.rows.accumulator, dist_sync_fn, group))

    def _apply(self, fn: Callable[..., Any], exclude_state: Sequence[str] = ()) -> torch.nn.Module:
        return super()._apply(fn, (*exclude_state, _STATE))  # Values move. The rows stay here.

    def __hash__(self) -> int:
        return id(self)

    def extra_repr(self) -> str:
        name = self._metric.name if isinstance(self._metric, _Selection) else self._metric
        return f"{self._task}, {name}"


class Metrics(torchmetrics.MetricCollection):
    """A ``MetricCollection`` whose metrics share one accumulator, so each batch is counted once.

    Args:
        template: As for ``Metric``.
        metrics: As for ``Readout``; by default the usual ones. A module's name cannot hold a dot,
            so ``partial_auc_0.1`` gets the key ``partial_auc_0_1``.
        prefix: Put before each key.
        postfix: Put after each key.
        **kwargs: For each ``Metric``.
    """

    def __init__(
        self,
        template: Accumulator,
        metrics: _Wanted | Iterable[_Wanted] | Mapping[str, _Wanted] | None = None,
        *,
        prefix: str | None = None,
        postfix: str | None = None,
        **kwargs: Any,
    ) -> None:
        readout = Readout(template, metrics)
        members: dict[str, Any] = {}
        for name in readout.names:
            key = name.replace(".", "_")
            if key in members:
                raise ValueError(f"two metrics would have the key {key!r}; name each in a dict")
            members[key] = Metric(template, _Selection(readout, name), **kwargs)
        super().__init__(members, prefix=prefix, postfix=postfix, compute_groups=[sorted(members)])

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def update(self, *args: Any, **kwargs: Any) -> None:
        """Add a batch, as ``Metric.update`` does."""
        members = self._modules.values()
        states = {id(vars(member).get(_STATE, member)) for member in members}
        if kwargs or len(states) > 1:
            # It shares the rows anew, which costs more than counting.
            super().update(*args, **kwargs)
        else:
            for member in members:
                member.update(*args)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def forward(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Add a batch and return its values, with one break in a compiled graph for them all."""
        return super().forward(*args, **kwargs)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def compute(self) -> dict[str, Any]:
        """The values of all rows since the last ``reset``. Every rank must call it."""
        token = _gathered_by_collection.set({})
        try:
            return super().compute()
        finally:
            _gathered_by_collection.reset(token)


def _update(
    m: Accumulator, preds: Tensor, target: Tensor, are_scores: bool, weights: Tensor | None
) -> None:
    if are_scores:
        m.update(target, preds, sample_weight=weights)
    else:
        m.update(target, y_pred=preds, sample_weight=weights)


def _selection(template: Accumulator, metric: str | _Selection) -> _Selection:
    if isinstance(metric, _Selection):
        return metric
    if not isinstance(metric, str) or (readout := Readout(template, metric)).names[0] != metric:
        raise ValueError(
            f"Metric takes one name or function, not {metric!r}; for several use Metrics, and for "
            "a tensor with a value for each class a function such as lambda m: m.f1(None)"
        )
    return _Selection(readout, metric)


def _as_tensor(m: Accumulator) -> Tensor:
    return torch.frombuffer(bytearray(m.to_bytes()), dtype=torch.uint8)
