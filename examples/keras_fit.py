"""Metrics in Keras's compile and fit, on the torch backend."""

import os

os.environ["KERAS_BACKEND"] = "torch"

import keras
import numpy as np

import streamscore as ss
from streamscore.integrations.keras import Metrics

rng = np.random.default_rng(0)
x = rng.normal(size=(1000, 8)).astype("float32")
y = (x[:, 0] + rng.normal(size=1000) > 0).astype("float32")

model = keras.Sequential([keras.layers.Dense(1, activation="sigmoid")])
metrics = Metrics(ss.BinaryMetrics(), ["f1", "roc_auc"])
model.compile("sgd", "binary_crossentropy", metrics=[metrics])
model.fit(x, y, epochs=3, validation_split=0.2, verbose=2)
