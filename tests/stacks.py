"""Stacks of states, for the tests that take rows out of them or count them again."""

import streamscore as ss
from streamscore.inputs.vocabulary import Vocabulary
from streamscore.state.stack import Stack
from streamscore.state.subtraction import subtracted
from streamscore.storage.states import Saved, opened


def reloaded(stack):
    """Loading checks the states, and puts their exact bins in shared columns."""
    with opened(Saved("grouped", stack, {}, {}).to_bytes(), 2**31) as saved:
        return saved.stack


def stack_of(*accumulators):
    return Stack.of(accumulators[0].settings, [m.snapshot() for m in accumulators])


def accumulator(stack):
    return ss.from_bytes(Saved("accumulator", stack, Vocabulary().to_header(), {}).to_bytes())


def without(stack, *leaving):
    for m in leaving:
        stack, possible = subtracted(stack, stack_of(m))
        assert possible.all()
    return reloaded(stack)
