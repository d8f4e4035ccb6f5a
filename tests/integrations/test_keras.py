"""Keras 3. A process has one backend, so the last test runs the others again on JAX."""

import base64
import functools
import os
import subprocess
import sys

import numpy as np
import pytest
from support import FIXTURES, ROOT, TASKS, make, sample

import streamscore as ss

keras = pytest.importorskip("keras")
from streamscore.integrations.keras import Metrics  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
ON_JAX = keras.backend.backend() == "jax"
only_on_jax = pytest.mark.skipif(not ON_JAX, reason="the last test runs it on the JAX backend")


@pytest.fixture(autouse=True)
def _seeded():
    keras.utils.set_random_seed(0)


def frozen(model, loss="binary_crossentropy", **options):
    """Compiled to learn nothing, so that training sees the scores that ``predict`` gives."""
    model.compile(keras.optimizers.SGD(0.0), loss, **options)
    return model


def logistic():
    return keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, "sigmoid")])


def binary_rows(size=96, seed=0):
    y, x = sample("binary", size, seed)
    return x[:, None] - 0.5, y


def scored(model, x, y, **options):
    return make("binary").update(y, model.predict(x, verbose=0), **options)


@keras.saving.register_keras_serializable(package="tests")
def rows(m):
    return m.rows


@keras.saving.register_keras_serializable(package="tests")
def weight(m):
    return m.weight


@pytest.mark.parametrize("task", ["multilabel"] if ON_JAX else TASKS)
def test_fit_evaluate_and_reload(task, tmp_path):
    rng = np.random.default_rng(0)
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


def test_each_step_and_each_epoch_logs_its_own_rows():
    (x, y), held_out = binary_rows(), binary_rows(64, seed=1)
    metrics, steps = Metrics(make("binary"), ["roc_auc", rows]), []
    model = frozen(logistic(), metrics=[metrics])
    assert model.jit_compile == ON_JAX
    watch = keras.callbacks.LambdaCallback(on_train_batch_end=lambda _, logs: steps.append(logs))
    options = {"epochs": 2, "validation_data": held_out, "callbacks": [watch], "verbose": 0}
    history = model.fit(x, y, **options).history
    assert [logs["rows"] for logs in steps] == [32, 64, 96] * 2
    assert (history["rows"], history["val_rows"]) == ([96, 96], [64, 64])
    assert history["roc_auc"] == pytest.approx([scored(model, x, y).roc_auc()] * 2)
    assert history["val_roc_auc"] == pytest.approx([scored(model, *held_out).roc_auc()] * 2)

    _, *values = model.evaluate(x, y, verbose=0)
    assert values == pytest.approx([scored(model, x, y).roc_auc(), 96])
    assert model.test_on_batch(x[:32], y[:32], return_dict=True)["rows"] == 32


def test_steps_that_run_ahead_of_python_and_several_at_a_time():
    x, y = binary_rows(1001)
    metrics = Metrics(make("binary"), [weight])
    model = frozen(logistic(), weighted_metrics=[metrics], steps_per_execution=8)
    options = {"batch_size": 10, "epochs": 2, "validation_data": (x[:95], y[:95]), "verbose": 0}
    history = model.fit(x, y, class_weight={0: 1, 1: 3}, **options).history
    assert (history["weight"], history["val_weight"]) == ([1001 + 2 * y.sum()] * 2, [95] * 2)


@pytest.mark.parametrize("jit_compile", [False, True] if ON_JAX else [False])
def test_padded_steps_are_left_out(jit_compile):
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 4, (20, 5)), rng.integers(0, 3, (20, 5))
    layers = keras.layers.Embedding(4, 2, mask_zero=True), keras.layers.Dense(3, "softmax")
    metrics = Metrics(make("multiclass", class_axis=-1), [weight])
    options = {"weighted_metrics": [metrics], "jit_compile": jit_compile}
    model = frozen(keras.Sequential(layers), "sparse_categorical_crossentropy", **options)
    assert model.fit(x, y, verbose=0).history["weight"] == [(x > 0).sum()]
    model.evaluate(x, y, verbose=0)
    assert metrics.accumulator.rows == (x > 0).sum()
    model.evaluate(x, y, sample_weight=2.0 * y, verbose=0)
    assert metrics.accumulator.weight == (2 * y[x > 0]).sum()


@pytest.mark.parametrize("shape", [(2,), (2, 1), (2, 3), (2, 3, 1)])
def test_weights_of_any_shape_beside_a_mask(shape):
    scores = keras.layers.Masking()(np.array([[0.2, 0.7, 0], [0.9, 0, 0]], "float32")[..., None])
    metrics = Metrics(make("binary"), weight)
    assert metrics(np.ones((2, 3)), scores, np.full(shape, 2, "float32")) == {"weight": 6}


def two_outputs():
    x = keras.Input((1,))
    return keras.Model(x, [keras.layers.Dense(1, "sigmoid", name=name)(x) for name in "ab"])


def test_one_for_each_output_is_logged_under_the_outputs_name(tmp_path):
    x, y = binary_rows(32)
    each = {name: [Metrics(make("binary"), "roc_auc")] for name in "ab"}
    model = frozen(two_outputs(), ["mse", "mse"], metrics=each)
    a, b = model.predict(x, verbose=0)
    expected = [make("binary").update(*pair).roc_auc() for pair in [(y, a), (1 - y, b)]]
    model.save(tmp_path / "model.keras")
    for either in (model, keras.saving.load_model(tmp_path / "model.keras")):
        found = either.evaluate(x, [y, 1 - y], verbose=0, return_dict=True)
        assert [found["a_roc_auc"], found["b_roc_auc"]] == pytest.approx(expected)


def test_a_compiled_step_with_a_masked_output_and_a_pooled_one(monkeypatch):
    if not ON_JAX:  # The same tracing, without a minute in the C++ compiler.
        torch = pytest.importorskip("torch")
        monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend="eager"))
    x = np.random.default_rng(0).integers(0, 4, (24, 5))
    tokens = keras.Input((5,), dtype="int32")
    hidden = keras.layers.Embedding(4, 2, mask_zero=True)(tokens)
    pooled = keras.layers.GlobalAveragePooling1D()(hidden)
    outputs = [
        keras.layers.Dense(1, "sigmoid", name="text")(pooled),
        keras.layers.Dense(1, "sigmoid", name="token")(hidden),
    ]
    each = {name: [Metrics(make("binary"), rows)] for name in ("text", "token")}
    model = frozen(keras.Model(tokens, outputs), ["mse", "mse"], metrics=each, jit_compile=True)
    y = [x[:, :1] % 2, x[..., None] % 2]
    history = model.fit(x, y, batch_size=8, epochs=2, verbose=0).history
    assert model.jit_compile
    assert (history["text_rows"], history["token_rows"]) == ([24] * 2, [(x > 0).sum()] * 2)


def test_names_that_do_not_clash_stay_as_they_are():
    x, y = binary_rows(32)
    each = {"a": [Metrics(make("binary"), "f1")], "b": [Metrics(make("binary"), "f1", prefix="o_")]}
    model = frozen(two_outputs(), ["mse", "mse"], metrics=each)
    assert {"f1", "o_f1"} < model.evaluate(x, [y, y], verbose=0, return_dict=True).keys()


def test_no_value_overwrites_another():
    x, y = binary_rows(32)

    def evaluate(**metrics):
        return frozen(logistic(), **metrics).evaluate(x, y, verbose=0, return_dict=True)

    def recall(threshold, **options):
        return Metrics(make("binary", threshold=threshold), "recall", **options)

    found = evaluate(metrics=[recall(0), recall(1, prefix="strict_")])
    assert (found["recall"], found["strict_recall"]) == (1, 0)
    found = evaluate(metrics=[keras.metrics.Recall(0.0, name="recall"), recall(1)])
    assert (found["recall"], found["streamscore_recall"]) == (1, 0)
    with pytest.raises(ValueError, match="prefix="):
        evaluate(metrics=[recall(0)], weighted_metrics=[recall(1)])
    with pytest.raises(ValueError, match="one for each"):
        evaluate(metrics=[same := recall(0)], weighted_metrics=[same])


def test_an_undefined_precision_does_not_stay_the_best():
    x, y = binary_rows(32)
    model = frozen(logistic(), metrics=[Metrics(make("binary"), "precision")])
    bias = model.layers[0].bias
    flag_later = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda e, _: bias.assign([e * 9 - 5])
    )
    stop = keras.callbacks.EarlyStopping("precision", mode="max", patience=9)
    model.fit(x, y, epochs=2, callbacks=[flag_later, stop], verbose=0)
    assert (stop.best_epoch, stop.best) == (1, y.mean())


def test_functions_classes_soft_labels_and_skipped_rows(tmp_path):
    y, x = sample("multiclass", 32)
    x[:3] = np.nan
    template = make("multiclass", soft_labels=True, skip_nan=True)
    metrics = Metrics(template, {"found": "recall/*", "counted": rows})
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(3, "softmax")])
    frozen(model, "categorical_crossentropy", metrics=[metrics]).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    found = model.evaluate(x, np.eye(3)[y] * 0.7 + 0.1, verbose=0, return_dict=True)
    expected = make("multiclass").update(y[3:], model.predict(x[3:], verbose=0))
    assert [found[f"found/{c}"] for c in range(3)] == expected.recall(None).tolist()
    assert (found["counted"], found["skipped_rows"]) == (29, 3)


def test_a_bad_label_is_raised_and_leaves_the_model_whole():
    x, y = binary_rows()
    model = frozen(logistic(), "mse", metrics=[Metrics(make("binary"), rows)])
    with pytest.raises(ss.InputError, match="y_true has 7"):
        model.fit(x, np.where(np.arange(96) == 40, 7, y), verbose=0)
    assert model.fit(x, y, verbose=0).history["rows"] == [96]


def test_the_config_that_the_first_release_saved():
    template = base64.b64encode((FIXTURES / "format-1" / "binary.state").read_bytes()).decode()
    metrics = Metrics.from_config({"template": template, "metrics": ["f1"], "prefix": "a_"})
    assert (list(metrics.result()), metrics.accumulator.rows) == (["a_f1"], 0)


@only_on_jax
@pytest.mark.parametrize("jitted", [False, True])
def test_a_stateless_loop(jitted):
    metrics = Metrics(make("binary"), rows)
    wrap = pytest.importorskip("jax").jit if jitted else lambda function: function
    update, result = wrap(metrics.stateless_update_state), wrap(metrics.stateless_result)
    for _ in range(2):
        states = [metrics.stateless_reset_state()]
        assert result(states[0])["rows"] == 0
        for _ in range(3):
            states.append(update(states[-1], *sample("binary", 5)))
        assert result(states[-1])["rows"] == 15
    with pytest.raises(RuntimeError, match="latest update"):
        metrics.stateless_result(states[1])


@only_on_jax
def test_data_parallel_devices():
    x, y = binary_rows()
    with keras.distribution.DataParallel(devices=keras.distribution.list_devices()).scope():
        model = frozen(logistic(), metrics=[Metrics(make("binary"), ["roc_auc", rows])])
        history = model.fit(x, y, verbose=0).history
        assert history["roc_auc"] == pytest.approx([scored(model, x, y).roc_auc()])
    assert (history["rows"], len(keras.distribution.list_devices())) == ([96], 2)


def test_another_backend_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(keras.backend, "backend", lambda: "tensorflow")
    with pytest.raises(RuntimeError, match="torch or jax"):
        Metrics(make("binary"))


@pytest.mark.skipif(ON_JAX, reason="this is that run")
def test_all_of_this_on_the_jax_backend():
    pytest.importorskip("jax")
    settings = {"KERAS_BACKEND": "jax", "XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
    # The suite's conftest.py would choose the torch backend.
    command = [sys.executable, "-m", "pytest", "--noconftest", "-p", "no:cacheprovider", __file__]
    done = subprocess.run(
        command, env=os.environ | settings, cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    assert "the last test runs it" not in done.stdout
