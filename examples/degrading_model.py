"""Replay three days of a fraud model that breaks in one country, and catch it.

Pass a file name to save a plot of it.
"""

import sys
from datetime import UTC, datetime, timedelta

import numpy as np

import streamscore as ss

COUNTRIES = np.array(["br", "fr", "jp"])
START, BREAKS_AT = datetime(2025, 3, 1, tzinfo=UTC), 48

monitor = ss.Monitor(ss.BinaryMetrics(), step="1h", keep="7d")


def announce(status):
    print(f"{monitor.end:%d %b %H:%M}  {status.group}  {status.state}  roc_auc {status.value:.3f}")


alert = ss.Alert(monitor, "roc_auc", "6h", floor=0.85, by_group=True, on_change=announce)

rng = np.random.default_rng(0)
for hour in range(72):
    country, fraud = rng.choice(COUNTRIES, 3000), rng.random(3000) < 0.01
    skill = np.where((country == "fr") & (hour >= BREAKS_AT), 0.6, 1.9)
    score = 1 / (1 + np.exp(4 - rng.normal(skill * fraud)))
    monitor.update(fraud, score, time=START + timedelta(hours=hour), group=country)
    alert.check()

for finding in monitor.changes("roc_auc", every="1h") + monitor.by_group("1d").outliers("roc_auc"):
    print(finding)

if len(sys.argv) > 1:
    from streamscore import plots

    ax = plots.history(monitor, window="6h", group="jp")
    plots.history(monitor, window="6h", group="fr", ax=ax).figure.savefig(sys.argv[1])
