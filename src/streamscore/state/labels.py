"""Labels in their one spelling, and the constructor arguments that hold them."""

from __future__ import annotations

import collections
import numbers
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

Label: TypeAlias = int | str

MAX_CLASSES = 1_000_000
_LONGEST_QUOTE = 200


def as_label(value: object) -> Label | None:
    """A label in its one spelling, so that True, 1.0 and 1 agree. None if it cannot be one."""
    if isinstance(value, str):
        return str.__str__(value)  # A plain str, also for NumPy's and for enum members.
    number: Any = value.item() if isinstance(value, np.generic) else value
    if not is_real(number) or is_missing(number):
        return None
    return int(number) if abs(number) < 2**63 and int(number) == number else None


def is_real(value: object) -> bool:
    """Whether ``value`` is a number with no imaginary part. Decimals are no ``numbers.Real``."""
    return isinstance(value, numbers.Number | np.bool_) and not isinstance(
        value, complex | np.complexfloating
    )


def is_missing(value: Any) -> bool:
    """Whether ``value`` is None, a NaN of any type, or pandas' NA."""
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(value, numbers.Number) and value != value


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    """``value`` as an int, or an error that names the argument and its range."""
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if whole and least <= value <= most:
        return int(value)
    raise ValueError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}")


def checked_label(name: str, value: object) -> Label:
    """``value`` as a label, or an error that names the argument."""
    label = as_label(value)
    if label is None:
        raise ValueError(f"{name} must be a string, a whole number or a boolean, not {value!r}")
    return label


def checked_classes(classes: int | Iterable[Any], least: int) -> tuple[Label, ...]:
    """The classes, from their number or their labels."""
    if isinstance(classes, str | set | frozenset):
        raise ValueError("give the classes as a count, or as a list in the order of the scores")
    if not isinstance(classes, Iterable):
        return tuple(range(whole_number("the number of classes", classes, least, MAX_CLASSES)))
    labels = tuple(checked_label("each class", label) for label in classes)
    whole_number("the number of classes", len(labels), least, MAX_CLASSES)
    if len({type(label) for label in labels}) > 1:
        raise ValueError(f"classes must be all strings or all numbers, not {brief(labels)}")
    if len(set(labels)) < len(labels):
        raise ValueError(f"classes must be distinct, not {brief(labels)}")
    return labels


def checked_names(names: Any, classes: tuple[Label, ...]) -> tuple[str, ...] | None:
    """A name for each class, from a list or a dict. One that is used twice gains its label."""
    if names is None:
        return None
    if hasattr(names, "items"):  # A dict or a pandas Series. JSON turns number keys into text.
        by_text = {str(label): name for label, name in names.items()}
        names = [by_text.get(str(label)) for label in classes]
    listed = [] if isinstance(names, str | set | frozenset) else list(names)
    if len(listed) != len(classes) or not all(isinstance(name, str) for name in listed):
        raise ValueError(
            f"names must be a list or dict with text for each of the labels {brief(list(classes))}"
        )
    uses = collections.Counter(listed)
    pairs = zip(map(str.__str__, listed), classes, strict=True)
    distinct = tuple(name if uses[name] == 1 else f"{name} ({label})" for name, label in pairs)
    if len(set(distinct)) < len(distinct):
        raise ValueError(f"names must be distinct, not {brief(listed)}")
    labels = set(classes)
    if any(name in labels and name != own for name, own in zip(distinct, classes, strict=True)):
        raise ValueError("names must not give one class the label of another")
    return distinct


def checked_ignored(given: Any, by_name: Mapping[str, Label]) -> tuple[tuple[Label, ...], bool]:
    """The labels to ignore, in order, and whether missing ones are ignored too."""
    if given is None:
        return (), False
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    labels = {checked_label("ignore_label", value) for value in values if not is_missing(value)}
    labels = {by_name.get(label, label) if isinstance(label, str) else label for label in labels}
    return tuple(sorted(labels, key=lambda label: (isinstance(label, str), label))), any(
        map(is_missing, values)
    )


def brief(value: object) -> str:
    """A value for a message, cut short if it is long."""
    text = repr(value[0] if isinstance(value, tuple) and len(value) == 1 else value)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."
