"""The log loss of multiclass rows, read in place, and exact sums of losses.

Numba's own ``exp`` and ``log`` do not vectorise, so these loops have their series written out. A
row's terms are added as whole numbers. That vectorises too, and gives the same loss however the
row lies in memory. Scores come as bits, as they do in ``classes``.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .classes import BLOCK
from .codes import NO_CLASS, ROWS, SQUARED_WEIGHT, WEIGHT
from .compiler import helper, kernel
from .types import Array, Classes, Codes, Floats, Ints, OutArray, OutFloats, OutInts, OutSums

EPSILON = float(np.finfo(np.float64).eps)
"""Log loss keeps probabilities this far from 0 and 1, as scikit-learn does."""

DIGIT_BASE = 2.0**20
"""A sum of digits is exact for 2**33 rows, and a usual loss has only three."""
FRACTION_DIGITS, DIGITS = 2, 9
"""So a loss is rounded to 1e-12, and may reach 1e42, which is past any that float32 logits give."""
INFINITE = DIGITS
"""One more place, after the digits, counts the losses that are larger still."""
PLACES = DIGITS + 1
_UNITS_IN_ONE, _TOO_MANY_UNITS = DIGIT_BASE**FRACTION_DIGITS, DIGIT_BASE**DIGITS

_LN_2 = math.log(2)
_NEGLIGIBLE = -64.0
"""A power of two that adds nothing to a sum of terms. Lower ones are raised to it."""
_POWER_SERIES_64 = tuple(_LN_2**n / math.factorial(n) for n in reversed(range(13)))
_POWER_SERIES_32 = tuple(map(np.float32, _POWER_SERIES_64[-7:]))
"""Of ``2**x`` for ``abs(x) <= 0.5``, with the terms that each format can tell from 0."""
_LOG_SERIES = tuple(2 / n for n in reversed(range(1, 19, 2)))
"""Of ``log((1 + x) / (1 - x)) / x``, in powers of ``x * x``."""
_MANTISSA_16, _MANTISSA_32, _MANTISSA_64 = 10, 23, 52
_ROUNDER_32, _ROUNDER_64 = 1.5 * 2**_MANTISSA_32, 1.5 * 2**_MANTISSA_64
"""Adding one of these rounds to a whole number, which then lies in the lowest bits."""
_ROOT_OF_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LEAST_NORMAL_16, _INFINITY_16, _MAGNITUDE_16 = 0x0400, 0x7C00, 0x7FFF
_STEP_16, _EXTRA_BIAS_32 = 2.0**-24, (127 - 15) << _MANTISSA_32
"""The step between float16's subnormals, and what its exponents lack to be float32's."""


def step_of_terms(width: int) -> float:
    """The finest step in which an int64 holds the sum of so many terms of about 1 at most."""
    return 2.0 ** max(width.bit_length() - 62, 2 - _MANTISSA_64)


@helper
def _series(coefficients: tuple[Any, ...], x: Any) -> Any:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


@helper
def _exp32(x: np.float32) -> np.float32:
    """For ``x <= 0``: a power of two, whose whole part goes straight into the exponent."""
    power = max(x * np.float32(1 / _LN_2), np.float32(_NEGLIGIBLE))
    whole = np.float32(power + np.float32(_ROUNDER_32))
    rest = np.float32(_series(_POWER_SERIES_32, power - (whole - np.float32(_ROUNDER_32))))
    return np.int32(rest.view(np.int32) + (whole.view(np.int32) << _MANTISSA_32)).view(np.float32)


@helper
def _exp64(x: float) -> float:
    power = max(x * (1 / _LN_2), _NEGLIGIBLE)
    whole = np.float64(power + _ROUNDER_64)
    rest = np.float64(_series(_POWER_SERIES_64, power - (whole - _ROUNDER_64)))
    return np.int64(rest.view(np.int64) + (whole.view(np.int64) << _MANTISSA_64)).view(np.float64)


@helper
def _log(x: float) -> float:
    """For ``x > 0``: its exponent, and the series for what is left, which is near 1."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_OF_HALF) >> _MANTISSA_64
    rest = np.int64(bits - (exponent << _MANTISSA_64)).view(np.float64)
    ratio = (rest - 1) / (rest + 1)
    return float(np.int32(exponent) * _LN_2 + ratio * _series(_LOG_SERIES, ratio * ratio))


@helper
def _score(bits: Any, like: Array, is_float16: bool) -> float:
    """The float that has these bits. Of 16, they are bfloat16's unless ``is_float16``."""
    size = np.iinfo(like.dtype).bits
    if size == 64:
        return np.int64(bits).view(np.float64)
    if size == 32 or not is_float16:
        return np.float64(np.int32(bits << (32 - size)).view(np.float32))
    magnitude = np.int32(bits & _MAGNITUDE_16)
    value = np.int32((magnitude << _MANTISSA_32 - _MANTISSA_16) + _EXTRA_BIAS_32).view(np.float32)
    value = np.float32(magnitude) * np.float32(_STEP_16) if magnitude < _LEAST_NORMAL_16 else value
    value = np.float32(np.inf) if magnitude == _INFINITY_16 else value
    return np.float64(-value if bits < 0 else value)


@helper
def _term(score: float, highest: float, like: Array, are_logits: bool) -> float:
    """A probability as it is, or a logit's odds against the highest of its row."""
    if not are_logits:
        return score
    if np.iinfo(like.dtype).bits == 64:
        return _exp64(0.0 if score == highest else score - highest)  # Equal infinities are level.
    gap = np.float32(score) - np.float32(highest)
    return np.float64(_exp32(np.float32(0.0) if score == highest else gap))


@helper
def _in_steps(term: float, step: float) -> int:
    """The nearest whole number of steps. Most processors cannot convert to int64 in vectors."""
    rounder = np.float64(_ROUNDER_64 * step)
    return int(np.float64(term + rounder).view(np.int64) - rounder.view(np.int64))


@helper
def _loss(own: float, highest: float, total: float, are_logits: bool, tolerance: float) -> float:
    """From a row's score for its true class, its highest, and the sum of its terms."""
    log = _log(total if are_logits else min(max(own, EPSILON), 1 - EPSILON))
    if are_logits:
        return log + (0.0 if own == highest else highest - own)
    return np.nan if abs(total - 1) > tolerance else -log


@kernel
def losses_of_long_rows(
    bits: Array,
    upcoming: Array,
    truth: Classes,
    top: Classes,
    is_float16: bool,
    are_logits: bool,
    step: float,
    tolerance: float,
    terms: OutArray,
    losses: OutFloats,
) -> Any:
    """Each row's log loss, or NaN if its probabilities miss a sum of 1 by over ``tolerance``.

    ``terms`` is room for a block of floats. Adding those up in a loop of its own lets twice as many
    float32 exponentials share a vector. As many ``upcoming`` scores are read alongside, which
    brings them into the cache while the processor is busy. Returning their maximum keeps the
    compiler from dropping that.
    """
    width, read = len(bits) // len(top), bits[0]
    for row in range(len(top)):
        losses[row] = 0.0
        if truth[row] == NO_CLASS:
            continue
        values, total = bits[row * width : (row + 1) * width], 0
        highest = _score(values[top[row]], bits, is_float16)
        for start in range(0, width, BLOCK):
            block, ahead = values[start : start + BLOCK], upcoming[row * width + start :]
            for i in range(len(block)):
                read = max(read, ahead[i])
                terms[i] = _term(_score(block[i], bits, is_float16), highest, bits, are_logits)
            for i in range(len(block)):
                total += _in_steps(terms[i], step)
        own = _score(values[truth[row]], bits, is_float16)
        losses[row] = _loss(own, highest, total * step, are_logits, tolerance)
    return read


@kernel
def losses_side_by_side(
    bits: Array,
    width: int,
    stride: int,
    truth: Classes,
    top: Classes,
    is_float16: bool,
    are_logits: bool,
    step: float,
    tolerance: float,
    terms: OutArray,
    best: OutArray,
    totals: OutInts,
    losses: OutFloats,
) -> None:
    """The same for scores that lie class by class, each class ``stride`` after the last."""
    for start in range(0, len(top), BLOCK):
        tops, true, out = top[start:], truth[start:], losses[start : start + BLOCK]
        for i in range(len(out)):
            best[i] = _score(bits[np.uint64(tops[i] * stride + start + i)], bits, is_float16)
            totals[i] = 0
        for column in range(width):
            values = bits[column * stride + start :]
            for i in range(len(out)):
                terms[i] = _term(_score(values[i], bits, is_float16), best[i], bits, are_logits)
            for i in range(len(out)):
                totals[i] += _in_steps(terms[i], step)
        for i in range(len(out)):
            out[i] = _score(bits[np.uint64(max(true[i], 0) * stride + start + i)], bits, is_float16)
        for i in range(len(out)):
            out[i] = _loss(out[i], np.float64(best[i]), totals[i] * step, are_logits, tolerance)


@helper
def _units(loss: float, counted: Any) -> float:
    """A loss in units of its last digit. There are none if it is NaN or does not count."""
    return float(np.rint(loss * _UNITS_IN_ONE)) if (counted != 0) & (loss > 0) else 0.0


@helper
def _last_digit(units: float) -> tuple[float, float]:
    """That digit, and the number that the others make."""
    rest = np.floor(units * (1 / DIGIT_BASE))
    return units - rest * DIGIT_BASE, rest


@kernel
def add_digits(
    losses: Floats, counted: Codes, columns: int, owners: Ints, weights: Floats, sums: OutSums
) -> None:
    """Count each loss in its owner's ``PLACES``, at each place as often as its digit there says.

    Losses lie column by column. With no ``owners``, each column is one. With no ``weights`` for the
    rows, one column of sums stands for all.
    """
    rows = len(losses) // columns
    for column in range(columns):
        own, counts = losses[column * rows : (column + 1) * rows], counted[column * rows :]
        is_plain = not len(owners) and not len(weights)
        if is_plain and _add_usual_digits(own, counts, sums, column * PLACES):
            continue
        for row in range(rows):
            units = _units(own[row], counts[row])
            first = PLACES * (owners[column * rows + row] if len(owners) else column)
            if units >= _TOO_MANY_UNITS:
                _add_digit(sums, first + INFINITE, 1.0, weights, row)
                continue
            for place in range(DIGITS):
                digit, units = _last_digit(units)
                _add_digit(sums, first + place, digit, weights, row)
                # Stopping any sooner would be a branch that the processor cannot foresee.
                if place >= FRACTION_DIGITS and units == 0:
                    break


@helper
def _add_digit(sums: OutSums, cell: int, digit: float, weights: Floats, row: int) -> None:
    if len(weights):
        sums[np.uint64(cell), WEIGHT] += digit * weights[row]
        sums[np.uint64(cell), SQUARED_WEIGHT] += digit * (weights[row] * weights[row])
        sums[np.uint64(cell), ROWS] += digit
    else:
        sums[np.uint64(cell), 0] += digit


@helper
def _add_usual_digits(losses: Floats, counted: Codes, sums: OutSums, first: int) -> bool:
    """The same, vectorised, unless some loss has over three digits."""
    lows = middles = highs = longer = 0
    for i in range(len(losses)):
        low, units = _last_digit(_units(losses[i], counted[i]))
        middle, high = _last_digit(units)
        is_usual = high < DIGIT_BASE
        longer += not is_usual
        lows += int(np.int32(low if is_usual else 0.0))
        middles += int(np.int32(middle if is_usual else 0.0))
        highs += int(np.int32(high if is_usual else 0.0))
    if not longer:
        for place, total in enumerate((lows, middles, highs)):
            sums[first + place, 0] += total
    return not longer
