"""Metrics in Keras's compile and fit, on the torch backend or with KERAS_BACKEND=jax."""

import os

os.environ.setdefault("KERAS_BACKEND", "torch")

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
stop = keras.callbacks.EarlyStopping("val_roc_auc", mode="max", patience=2)
model.fit(x, y, epochs=3, validation_split=0.2, callbacks=[stop], verbose=2)
