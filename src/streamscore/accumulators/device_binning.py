"""Large batches reduced on their own device, so that only cells and bins cross to the host.

This mirrors the kernels in torch operations, and the tests hold the two to equal states. It takes
only batches that it can see to be valid. All others cross as rows and get the usual errors.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..inputs.reader import Reader
from ..kernels.keys import HALF_BITS, MIRRORED_ONE, ONE_BITS, offset_mask, offset_of
from ..kernels.rows import CELLS, MAX_WEIGHT
from ..kernels.types import UNDECIDED
from ..state.bins import Bins
from ..state.cells import LabelCells, cells_for
from ..state.precision import FORMATS
from ..state.settings import SCORE_RANGE, Label, Settings
from ..state.snapshot import Facts, Snapshot
from ..state.table import EMPTY, Table

LARGE = 1 << 20
"""The fewest entries worth reducing on the device."""


class _Unusual(Exception):
    """The batch has to cross as rows."""


def reduced(
    settings: Settings, negative: Label | None, arguments: tuple[Any, ...]
) -> Snapshot | None:
    """The state of one batch, or None if it is small or not of a plain kind."""
    y_true, y_score, y_pred, _ = arguments
    lead = y_pred if y_score is None else y_score
    if not isinstance(lead, Tensor) or lead.numel() < LARGE:
        return None
    multiclass, binned = settings.task == "multiclass", settings.ranking and y_score is not None
    if (
        not all(a is None or (isinstance(a, Tensor) and a.device == lead.device) for a in arguments)
        or lead.device.type == "mps"  # It has no float64.
        or (y_score is not None and _format(y_score) not in FORMATS)
        or (binned and lead.numel() < 4 * settings.width * (settings.max_bins or math.inf))
        or (multiclass and (not settings.numbered or settings.top_k))
        # A device's exp differs from the host's in the last digit, and so would the states.
        or (multiclass and binned and settings.score_type == "logit")
        or (multiclass and y_score is None and y_true.shape[1:] == (settings.width,))
        or isinstance(settings.positive, str)
        or isinstance(settings.ignore_label, str)
    ):
        return None
    try:
        with torch.no_grad():
            return _reduce(settings, negative, *arguments)
    except _Unusual:
        return None


def _format(scores: Tensor) -> str:
    return str(scores.dtype).removeprefix("torch.")


def _require(valid: Tensor, where: Tensor) -> None:
    if not (valid | ~where).all():
        raise _Unusual


def _reduce(settings: Settings, negative: Label | None, *arguments: Any) -> Snapshot:
    stand_ins = [None if a is None else np.broadcast_to(0.0, tuple(a.shape)) for a in arguments]
    rows = math.prod(Reader(settings, *stand_ins).shape)

    def table(tensor: Any, width: int) -> Any:
        if tensor is None:
            return None
        if tensor.numel() != rows * width:
            raise _Unusual  # One-hot labels.
        if width > 1 and settings.class_axis is not None:
            tensor = tensor.movedim(settings.class_axis, -1)
        return tensor.reshape(rows, width)

    multiclass = settings.task == "multiclass"
    columns = 1 if multiclass else settings.width
    labels, predicted = table(arguments[0], columns).double(), table(arguments[2], columns)
    predicted = None if predicted is None else predicted.double()
    scores, weights = table(arguments[1], settings.width), table(arguments[3], 1)
    weights = torch.ones_like(labels[:, :1]) if weights is None else weights.double()
    _require((weights >= 0) & (weights <= MAX_WEIGHT), torch.ones_like(weights, dtype=torch.bool))
    counted = (weights > 0).expand_as(labels)
    if settings.ignore_label is not None:
        counted = counted & (labels != settings.ignore_label)
    if not counted.any():
        return Snapshot.empty(settings)
    if scores is not None:
        low, high = SCORE_RANGE[settings.score_type]
        ends = torch.aminmax(scores, dim=1, keepdim=True) if multiclass else (scores,)
        for end in ends:
            _require((end.double() >= low) & (end.double() <= high), counted)

    if multiclass:
        negative, cells = None, _pairs(settings, labels, scores, predicted, weights, counted)
    else:
        negative = _negative(settings, negative, [labels, predicted], counted)
        cells = _label_cells(settings, labels, scores, predicted, weights, counted)
    fractional = bool(((weights != weights.floor()) & counted).any())
    formats = frozenset(() if scores is None else (_format(scores),))
    facts, bins = (
        Facts(scores is None, fractional, formats, negative),
        Snapshot.empty(settings).bins,
    )
    if scores is not None and settings.ranking:
        bins = _sketches(settings, labels, scores, weights[:, 0], counted)
    return Snapshot(settings, facts, cells_for(settings, cells), bins)


def _negative(
    settings: Settings, known: Label | None, columns: list[Any], counted: Tensor
) -> Label | None:
    """The negative label, if the batch has one, after checking that it has no third."""
    seen = None
    for labels in (labels for labels in columns if labels is not None):
        others = counted & (labels != settings.positive)
        if others.any():
            value = labels.flatten()[others.flatten().byte().argmax()].item()
            try:  # The reader decides what may be a negative label.
                row = [[value] * settings.width]
                (batch,) = Reader.labels_only(settings, row).batches(known)
            except ValueError:
                raise _Unusual from None
            if batch.negative != value:  # A prediction of ignore_label.
                raise _Unusual
            known = seen = batch.negative
            _require(labels == value, others)
    return seen


def _summed(keys: Tensor, sums: list[Tensor], *, ordered: bool = False) -> Table:
    unique = torch.unique_consecutive if ordered else torch.unique
    found, slots = unique(keys, return_inverse=True)
    totals = sums[0].new_zeros(len(found), 3).index_add_(0, slots, torch.stack(sums, dim=1))
    return Table(found.cpu().numpy(), totals.cpu().numpy())


def _cells(keys: Tensor, weights: Tensor, counted: Tensor) -> Table:
    weights = weights.expand_as(keys)[counted]
    return _summed(keys[counted], [weights, weights * weights, torch.ones_like(weights)])


def _pairs(
    settings: Settings,
    labels: Tensor,
    scores: Any,
    predicted: Any,
    weights: Tensor,
    counted: Tensor,
) -> Table:
    predicted = scores.argmax(dim=1, keepdim=True) if predicted is None else predicted
    for classes in (labels, predicted):
        _require((classes >= 0) & (classes < settings.width) & (classes % 1 == 0), counted)
    return _cells((labels * settings.width + predicted).long(), weights, counted)


def _label_cells(
    settings: Settings,
    labels: Tensor,
    scores: Any,
    predicted: Any,
    weights: Tensor,
    counted: Tensor,
) -> Table:
    truth = labels.eq(int(settings.positive)).long()
    if predicted is not None:
        decision = (predicted == settings.positive).long()
    elif settings.threshold is None:
        decision = torch.full_like(truth, UNDECIDED)
    else:
        decision = (
            scores >= scores.new_tensor(LabelCells.of(settings, EMPTY).thresholds(_format(scores)))
        ).long()
    first_cell = CELLS * torch.arange(settings.width, device=labels.device)
    cells = _cells(first_cell + 3 * truth + decision, weights, counted)
    if settings.width == 1:
        return cells
    right = ((decision == truth) | ~counted).all(dim=1, keepdim=True)
    return cells + _cells(CELLS * settings.width + right, weights, counted.any(dim=1, keepdim=True))


def _sketches(
    settings: Settings, labels: Tensor, scores: Tensor, weights: Tensor, counted: Tensor
) -> tuple[Bins, ...]:
    multiclass, shapes = settings.task == "multiclass", settings.sketch_shapes()
    columns = []
    for c in range(settings.width):
        kept = counted[:, 0 if multiclass else c]
        truth = labels[:, 0].eq(c) if multiclass else labels[:, c].eq(int(settings.positive))
        columns.append(_bins(scores[kept, c], truth[kept], weights[kept], settings, shapes[0][1]))
    found = [columns]
    if len(shapes) == 2:
        kept = counted[:, 0].nonzero()[:, 0]
        own = scores[kept, labels[kept, 0].long()]
        found.append([_bins(own, kept >= 0, weights[kept], settings, shapes[1][1])])
    return tuple(b for part in found for b in part)


def _bins(
    scores: Tensor, truth: Tensor, weights: Tensor, settings: Settings, max_bins: int | None
) -> Bins:
    if not len(scores):
        return Bins(settings.score_type)
    wide = scores.double()
    bits = wide.abs().view(torch.int64)
    keys = torch.where(wide < 0, -bits, bits)
    if settings.score_type == "probability":
        gap_to_one = (1 - wide).clamp(min=0).view(torch.int64)
        mirror = MIRRORED_ONE - gap_to_one + (bits - ONE_BITS).clamp(min=0)
        keys = torch.where(keys > HALF_BITS, mirror, keys)
    keys, order = keys.sort()

    shift = 0
    if max_bins is not None and len(keys) > max_bins:
        # Neighbours share a bin once the shift passes the highest bit in which they differ.
        gaps = keys[1:] ^ keys[:-1]
        widest = torch.where(gaps < 0, 2**63 - 1, gaps).topk(max_bins, sorted=False).values
        shift = int(widest.min()).bit_length()
    weights, truth = weights[order], truth[order]
    offsets: Any = offset_of(keys, offset_mask(shift))  # type: ignore[arg-type]
    sums = [weights * ~truth, weights * truth, weights * offsets]
    return Bins(settings.score_type, _summed(keys >> shift, sums, ordered=True), shift)
