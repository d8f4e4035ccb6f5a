"""The contents of a comparison, or of clustered rows, as they are saved."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..inputs.vocabulary import Vocabulary
from ..kernels.codes import SKIP, WEIGHT, YES
from ..kernels.types import Array
from ..kernels.units import STRATA, UNIT_BITS
from ..state.cells import confusion_keys
from ..state.centroids import Centroids, centroid_shape
from ..state.routes import starts_of
from ..state.row_sums import row_sum_keys
from ..state.settings import Settings
from ..state.stack import Stack
from ..state.tables import Tables
from ..storage.consistency import check_tables, require
from ..storage.states import Saved
from .buckets import LEAST_BUCKETS, MOST_BUCKETS, Buckets, Totals
from .models import Contents, Evidence, no_evidence
from .rows import Outcomes, Rows, outcome_widths
from .sample import Sample

Arrays = dict[str, Array]


def to_bytes(kind: str, contents: Contents, header: Mapping[str, Any]) -> bytes:
    """The sealed container, with further entries for its header."""
    snapshots, evidence, vocabulary, skipped_rows = contents
    arrays: Arrays = {}
    if evidence and evidence.pieces:
        arrays |= _row_arrays(Rows.joined(evidence.pieces))
    if isinstance(evidence, Sample):
        arrays["strata/rows"] = evidence.counts
    elif evidence and evidence.totals:
        arrays |= _bucket_arrays(evidence)
    own = {"clustered": contents.is_clustered, "skipped_rows": skipped_rows}
    stack = Stack.of(snapshots[0].settings, snapshots)
    return Saved(kind, stack, vocabulary.to_header() | own | dict(header), arrays).to_bytes()


def _row_arrays(rows: Rows) -> Arrays:
    arrays = {
        f"rows/{name}": getattr(rows, name) for name in ("truth", "weights", "units", "strata")
    }
    for model, outcomes in enumerate(rows.models):
        arrays |= {f"rows/{model}/{name}": values for name, values in outcomes._asdict().items()}
    return {
        name: values.astype(float if values.dtype.kind == "f" else np.int64).ravel()
        for name, values in arrays.items()
    }


def _bucket_arrays(buckets: Buckets) -> Arrays:
    arrays: Arrays = {"buckets/weights": buckets.weights}
    (models,) = buckets.totals
    for model, (cells, centroids) in enumerate(models):
        sums = np.array([each.sums for each in centroids]).reshape(-1, 2)
        arrays |= {
            f"buckets/{model}/cells/lengths": cells.lengths(),
            f"buckets/{model}/cells/keys": cells.keys,
            f"buckets/{model}/cells/weights": cells.sums[:, WEIGHT],
            f"buckets/{model}/centroids/weights": sums[:, 0],
            f"buckets/{model}/centroids/moments": sums[:, 1],
        }
    return arrays


def contents_of(saved: Saved, models: int) -> Contents:
    """The reverse, which refuses what no rows could have given."""
    require(len(saved.stack) == models, "its models and its states differ in number")
    snapshots = tuple(map(saved.stack.snapshot, range(models)))
    rows = int(snapshots[0].rows)
    require(all(each.rows == rows for each in snapshots), "its models differ in their rows")
    is_known = isinstance(saved.header["clustered"], bool)
    require(is_known == (rows > 0), "only rows say whether they are clustered")
    evidence = _evidence(saved, models, rows) if rows else None
    vocabulary = Vocabulary.from_header(saved.header, saved.settings).without_groups()
    return Contents(snapshots, evidence, vocabulary, saved.skipped_rows())


def _evidence(saved: Saved, models: int, rows: int) -> Evidence:
    settings, arrays = saved.settings, saved.arrays
    pieces: tuple[Rows, ...] = (_rows(settings, arrays, models),) if "rows/units" in arrays else ()
    whole_rows, evidence = (
        sum(p.size for p in pieces),
        no_evidence(settings, saved.header["clustered"]),
    )
    if isinstance(evidence, Sample):
        counts = _whole(arrays["strata/rows"], (STRATA,), rows, np.int64)
        sampled = np.bincount(pieces[0].strata, minlength=STRATA)
        require(counts.sum() == rows and (sampled <= counts).all(), "its sample is of other rows")
        sample = Sample(settings, counts, pieces).pruned()
        require(sample.pieces, "its sample is empty")
        return sample
    evidence = dataclasses.replace(evidence, rows_seen=rows, pieces=pieces)
    if "buckets/weights" not in arrays:
        require(whole_rows == rows, "some of its rows are missing")
        return evidence
    require(whole_rows < rows, "some of its rows are there twice")
    totals = tuple(_totals(settings, arrays, f"buckets/{model}") for model in range(models))
    weights = _weights(arrays["buckets/weights"], (MOST_BUCKETS,))
    require(weights.any(), "its buckets have no weight")
    return dataclasses.replace(evidence, weights=weights, totals=(totals,))


def _rows(settings: Settings, arrays: Mapping[str, Array], models: int) -> Rows:
    size = len(arrays["rows/units"])
    shapes = {name: (size, *width) for name, width in outcome_widths(settings).items()}
    is_multiclass = settings.task == "multiclass"
    labels, last_class = (np.int32 if is_multiclass else np.uint8), settings.width - 1

    def outcomes(model: int) -> Outcomes:
        predicted, ranks, losses, sides, scores = (
            arrays[f"rows/{model}/{name}"].reshape(shapes[name]) for name in Outcomes._fields
        )
        sides, scores = _whole(sides, sides.shape, SKIP, np.uint8), scores.astype(float)
        require(not np.isnan(scores[sides != SKIP]).any(), "a row's score is NaN")
        require(not (losses < 0).any(), "a row's loss is negative")
        with np.errstate(over="ignore"):
            narrow = scores.astype(np.float32)
        return Outcomes(
            _whole(predicted, predicted.shape, last_class if is_multiclass else YES, labels),
            _whole(ranks, ranks.shape, settings.width, np.int32),
            losses.astype(float),
            sides,
            narrow if np.array_equal(narrow, scores, equal_nan=True) else scores,
        )

    last_label = last_class if is_multiclass else SKIP if settings.width > 1 else YES
    weights = _weights(arrays["rows/weights"], (size,))
    require(size and weights.all(), "a row has no weight")
    return Rows(
        _whole(arrays["rows/truth"], shapes["predicted"], last_label, labels),
        weights,
        _whole(arrays["rows/units"], (size,), 2**UNIT_BITS - 1, np.int64),
        _whole(arrays["rows/strata"], (size,), STRATA - 1, np.uint16),
        tuple(map(outcomes, range(models))),
    )


def _totals(settings: Settings, arrays: Mapping[str, Array], prefix: str) -> Totals:
    lengths, keys = arrays[f"{prefix}/cells/lengths"], arrays[f"{prefix}/cells/keys"]
    count = len(lengths)
    is_possible = LEAST_BUCKETS <= count <= MOST_BUCKETS and count.bit_count() == 1
    require(is_possible, "it has the wrong number of buckets")
    weights = _weights(arrays[f"{prefix}/cells/weights"], (len(keys), 1))
    check_tables(lengths, keys, weights.repeat(2, axis=1))
    last_key = confusion_keys(settings) + row_sum_keys(settings) - 1
    cells = Tables(starts_of(lengths), _whole(keys, keys.shape, last_key, np.int64), weights)
    if not (sets := len(settings.bin_limits)):
        return Totals(cells, ())
    shape = sets, *centroid_shape(sets)[:-1]
    moments = arrays[f"{prefix}/centroids/moments"].astype(float).reshape(shape)
    sums = np.stack([_weights(arrays[f"{prefix}/centroids/weights"], shape), moments], axis=-1)
    return Totals(cells, tuple(map(Centroids, sums)))


def _whole(values: Array, shape: tuple[int, ...], most: int, dtype: type) -> Array:
    is_whole = values.dtype.kind == "i" and values.size == math.prod(shape)
    require(is_whole and ((values >= 0) & (values <= most)).all(), "a number is out of range")
    return values.astype(dtype).reshape(shape)


def _weights(values: Array, shape: tuple[int, ...]) -> Array:
    require(((values >= 0) & np.isfinite(values)).all(), "a weight is negative or not finite")
    return values.astype(float).reshape(shape)
