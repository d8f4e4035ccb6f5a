"""Keras 3."""

import os

import pytest
from support import TASKS, make, python, sample

keras = pytest.importorskip("keras")
from streamscore.integrations.keras import Metrics  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.mark.parametrize("task", TASKS)
def test_fit_evaluate_and_reload(task, tmp_path, rng):
    y, x = sample(task, 100)
    x, weights, multiclass = x.reshape(100, -1), rng.integers(0, 3, 100) * 1.0, task == "multiclass"
    layer = keras.layers.Dense(x.shape[1], activation="softmax" if multiclass else "sigmoid")
    model = keras.Sequential([keras.Input(x.shape[1:]), layer])
    metrics = Metrics(make(task), ["f1", "roc_auc"])
    loss = "sparse_categorical_crossentropy" if multiclass else "binary_crossentropy"
    model.compile("sgd", loss, weighted_metrics=[metrics])

    history = model.fit(x, y, epochs=2, validation_data=(x, y), verbose=0).history
    scores = model.predict(x, verbose=0)
    assert history["val_roc_auc"][-1] == pytest.approx(make(task).update(y, scores).roc_auc())
    assert len(history["f1"]) == 2

    expected = make(task).update(y, scores, sample_weight=weights)
    model.save(tmp_path / "model.keras")
    for either in (model, keras.saving.load_model(tmp_path / "model.keras")):
        found = either.evaluate(x, y, sample_weight=weights, verbose=0, return_dict=True)
        assert found["f1"] == pytest.approx(expected.f1())
    assert metrics.accumulator == expected


def test_padded_steps_are_left_out(rng):
    x, y = rng.integers(0, 4, (20, 5)), rng.integers(0, 3, (20, 5))
    layers = keras.layers.Embedding(4, 2, mask_zero=True), keras.layers.Dense(3, "softmax")
    model, metrics = keras.Sequential(layers), Metrics(make("multiclass", class_axis=-1), ["f1"])
    model.compile("sgd", "sparse_categorical_crossentropy", weighted_metrics=[metrics])
    model.evaluate(x, y, verbose=0)
    assert metrics.accumulator.rows == (x > 0).sum()
    model.evaluate(x, y, sample_weight=2.0 * y, verbose=0)
    assert metrics.accumulator.weight == (2 * y[x > 0]).sum()


def test_a_compiled_backend_is_refused_at_once():
    pytest.importorskip("jax")
    code = """
import streamscore as ss
from streamscore.integrations.keras import Metrics
try:
    Metrics(ss.BinaryMetrics())
except RuntimeError as error:
    print(error)
"""
    assert "KERAS_BACKEND=torch" in python(code, env={**os.environ, "KERAS_BACKEND": "jax"})
