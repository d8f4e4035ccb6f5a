"""Feed the loader mutated states that have valid checksums, under caps on memory and time.

Each must be refused with StateError, or load as something that can be read, merged and saved.
For a longer run: python tests/fuzz.py ROUNDS SEED
"""

import contextlib
import copy
import hashlib
import os
import random
import resource
import signal
import sys
import tempfile
import warnings

import numpy as np
from fixtures.write_formats import clustered, daily, paired, states, tagged, unranked

import streamscore as ss
from streamscore.state.snapshot import UnreadableError
from streamscore.storage import container

NUMBERS = [0, 1, -1, 2, 3, 52, 53, 63, 64, 10**6, 2**31, 2**62, -(2**62), 2**63 - 1]
FLOATS = [0.5, 1e-320, 1e200, -0.0, float("nan"), float("inf")]
JUNK = [*NUMBERS, *FLOATS, 10**30, None, True, "", "ok", "raw", "binary", "monitor", [], [1], {}]


def mutate_json(value, rng):
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.05:
        return copy.deepcopy(rng.choice(JUNK))
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del value[key]
    else:
        value[key] = mutate_json(value[key], rng)
    return value


def mutate_array(values, rng):
    if not len(values) or rng.random() < 0.2:
        return rng.choice([values[1:], values[::-1], np.append(values, 1), values + 1, values * 0])
    value = rng.choice([*NUMBERS, *FLOATS, rng.choice(values.tolist())])
    values = values.astype(float if isinstance(value, float) else values.dtype)
    values[rng.choice([0, -1, rng.randrange(len(values))])] = value
    return values


def mutated(data, rng):
    if rng.random() < 0.25:  # The container itself.
        raw = bytearray(data[:-64])
        for _ in range(rng.randint(1, 3)):
            raw[rng.randrange(len(raw))] = rng.choice([0, 255, rng.randrange(256)])
        return bytes(raw) + hashlib.sha256(raw).hexdigest().encode()
    with container.unpacked(data, container.NO_LIMIT) as (header, arrays):
        pass
    for _ in range(rng.choice([1, 1, 2])):
        if rng.random() < 0.5:
            key = rng.choice([*header, "settings", "settings", "facts", "negative"])
            header[key] = mutate_json(header[key], rng)
        else:
            name = rng.choice(list(arrays))
            arrays[name] = mutate_array(arrays[name], rng)
    with np.errstate(all="ignore"):
        return container.pack(header, arrays)


def exercise(state):
    assert ss.from_bytes(state.to_bytes()) == state
    m = state.empty().merge(state).merge(state)
    if isinstance(m, ss.Monitor):
        assert ss.from_bytes(m.to_bytes()) == m
    if isinstance(m, ss.Comparison | ss.Clustered):
        assert not any(value > 1 for name, value in m.report().items() if "p_value" in name)
    if isinstance(m, ss.Comparison):
        m = next(iter(m.values()))
    m = m if isinstance(m, ss.Accumulator) else m.total()
    for name, value in m.report(per_class=False).items():
        counts = name in ("rows", "positives", "tp", "fp", "fn", "tn") or "classes" in name
        assert counts or not abs(value) > 1 + 1e-9, (name, value)
    with contextlib.suppress(UnreadableError):
        assert not m.perplexity() < 1
    if isinstance(m, ss.MultilabelMetrics):
        with contextlib.suppress(UnreadableError):
            assert not m.f1("samples") < 0
    if isinstance(m, ss.BinaryMetrics):
        scores = np.linspace(0, 1, 3000)
        m.update([m.settings.positive] * len(scores), scores).report()
        assert ss.from_bytes(m.to_bytes()) == m
        if "roc_auc" in m.report():
            m.at_threshold(0.3), m.roc_curve(), ss.drift(m, m)


def run(rounds, seed=0):
    # A kernel that strays then raises. Those cached elsewhere were compiled without the checks.
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=cache)
        fuzz(rounds, seed)


def fuzz(rounds, seed):
    kinds = *(states() | paired()).values(), clustered(), daily(), unranked(), tagged()
    rng, seeds = random.Random(seed), [state.to_bytes() for state in kinds]
    warnings.simplefilter("ignore")
    for data in seeds:
        exercise(ss.from_bytes(data))
    with open("/proc/self/statm") as usage:
        cap = int(usage.read().split()[0]) * resource.getpagesize() + (1 << 30)
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    refused = 0
    for _ in range(rounds):
        data = mutated(rng.choice(seeds), rng)
        signal.alarm(20)
        try:
            state = ss.from_bytes(data, max_bytes=100 << 20)
        except ss.StateError:
            refused += 1
        else:
            exercise(state)
    print(rounds - refused, refused)


if __name__ == "__main__":
    run(*map(int, sys.argv[1:]))
