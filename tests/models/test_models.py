import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import clone
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline

from gafs.data import load
from gafs.models import DeepNetwork, Encoder, LeNet, Perceptron, SigmoidNetwork, make_model
from gafs.models.serialization import read_model, serialize_model
from tests.helpers import make_quick_selector

torch.set_num_threads(1)  # tests run in parallel processes
X, Y = load_digits(return_X_y=True)
QUICK_PARAMS = {
    "mlp": {"thorough": False},
    "sigmoid": {"network__epochs": 2},
    "deep": {"network__steps": 150, "network__learning_rate": 0.1},
    "lenet": {"network__epochs": 8, "network__batch_size": 64},
}


@pytest.mark.parametrize("name", QUICK_PARAMS)
def test_network_learns_from_class_sorted_rows_and_round_trips(name, tmp_path):
    order = np.argsort(Y[:1200])
    model = make_model(name).set_params(**QUICK_PARAMS[name])
    model.set_params(**{key: 0 for key in model.get_params() if key.endswith("random_state")})
    model.fit(X[order], Y[order].astype(str))
    assert model.score(X[1200:], Y[1200:].astype(str)) > 0.8
    (tmp_path / "model.skops").write_bytes(serialize_model(model))
    probabilities = read_model(tmp_path / "model.skops").predict_proba(X[1200:])
    assert np.allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert (model.classes_[probabilities.argmax(axis=1)] == model.predict(X[1200:])).all()


@pytest.mark.parametrize("network", [SigmoidNetwork(), DeepNetwork(steps=5), LeNet(epochs=1)])
def test_network_is_seeded_and_accepts_any_input_width(network):
    before = torch.get_rng_state()
    fits = [
        clone(network).set_params(random_state=s).fit(X[:60, :7] / 16, Y[:60] % 3)
        for s in (0, 0, 1)
    ]
    assert fits[0].loss_curve_ == fits[1].loss_curve_ != fits[2].loss_curve_
    assert torch.equal(before, torch.get_rng_state())


def test_sigmoid_network_matches_original_update_rule():
    x, rng = np.array([0.2, 0.9, 0.5]), np.random.RandomState(0)
    first, second = rng.uniform(-0.5, 0.5, (4, 3)), rng.uniform(-0.5, 0.5, (2, 4))
    for label in rng.permutation(2):
        hidden = 1 / (1 + np.exp(-first @ x))
        output = 1 / (1 + np.exp(-second @ hidden))
        error = np.where(np.arange(2) == label, 0.99, 0.01) - output
        first = first + 0.3 * np.outer((second.T @ error) * hidden * (1 - hidden), x)
        second = second + 0.3 * np.outer(error * output * (1 - output), hidden)
    network = SigmoidNetwork(hidden_units=4, random_state=0).fit([x, x], [0, 1])
    assert np.allclose(network.weights_[0], first) and np.allclose(network.weights_[1], second)


@pytest.mark.parametrize(("multi_scale", "joined_width"), [(True, 1576), (False, 400)])
def test_lenet_matches_original_layer_shapes(multi_scale, joined_width):
    images = np.random.default_rng(0).random((4, 32 * 32 * 3))
    network = LeNet((32, 32, 3), multi_scale, epochs=1).fit(images, [0, 1, 2, 0])
    shapes = [weight.shape for weight in network.weights_[::2]]
    assert shapes == [(6, 1, 5, 5), (16, 6, 5, 5), (400, joined_width), (120, 400), (3, 120)]


@pytest.mark.parametrize("name", ["sigmoid", "deep", "lenet"])
@pytest.mark.parametrize("strategy", ["guided", "classic"])
def test_network_works_as_evaluator(name, strategy):
    model = make_model(name).set_params(
        **{key: 1 for key in QUICK_PARAMS[name] if key[-5:] in ("pochs", "steps")}
    )
    masking = "zero" if name == "lenet" else None
    settings = {
        "min_features": 5,
        "max_features": 5,
        "cv": 2,
        "population_size": 2,
        "generations": 0,
    }
    selector = make_quick_selector(model, strategy=strategy, masking=masking, **settings).fit(
        X[:60, 20:36], Y[:60] % 2
    )
    assert not selector.result_.failures
    rows, masked_rows = X[:20, 20:36], np.where(selector.support_, X[:20, 20:36], 16)
    assert (selector.predict_proba(rows) == selector.predict_proba(masked_rows)).all()


@pytest.mark.parametrize("dataset_name", ["parity", "parity-segments"])
def test_perceptron_classifies_digit_parity(dataset_name):
    data = load(dataset_name)
    assert Perceptron().fit(data.X, data.y).predict(data.X).tolist() == [1, 0] * 5


def test_perceptron_reproduces_original_weighted_sums():
    data = load("parity-segments")
    sums = Perceptron(max_passes=0).fit(data.X, data.y).decision_function(data.X)
    assert sums.tolist() == [5, -3, 3, 3, 1, 3, 5, -1, 7, 5]


def test_perceptron_cycle_detection_preserves_weights():
    data = load("parity")
    order = np.random.RandomState(0).permutation(10)
    for columns in itertools.islice(itertools.combinations(range(15), 4), 0, None, 97):
        weights, rows = np.ones(4), data.X[:, columns]
        for row in np.tile(order, 61):
            weights += (data.y[row] - (rows[row] @ weights > 0)) * rows[row]
        assert (Perceptron(61, random_state=0).fit(rows, data.y).weights_ == weights).all()


@pytest.mark.parametrize("strategy", ["guided", "classic"])
def test_search_selects_three_features_for_parity(run_cli, strategy):
    flags = ("--evaluator", "perceptron", "--strategy", strategy, "--jobs", 1, "--seed", 0)
    summary = run_cli("run", "parity", *flags, "--pressure", 0.3).out
    assert "3 of 15" in summary and "Fitness 4.29" in summary and "whole population" in summary
    # Scores on a whole population are exact, so the automatic size agrees.
    assert "3 of 15" in run_cli("run", "parity", *flags).out


def test_encoder_uses_training_statistics_only():
    train = pd.DataFrame({"size": [1.0, 3.0, None], "kind": ["a", "b", None]})
    new = pd.DataFrame({"size": [None, 2.0], "kind": ["c", "c"]})
    encoded = make_pipeline(Encoder()).fit(train).transform(new)
    assert np.isfinite(encoded).all() and (encoded[0] == encoded[1]).all() and encoded[0, 0] == 0


def test_missing_torch_error_names_extra():
    script = """
import sys
from gafs import GeneticSelector
import gafs.cli.commands.run, gafs.models
assert "torch" not in sys.modules
sys.modules["torch"] = None
sys.exit(gafs.cli.main(["run", "digits", "--evaluator", "lenet"]))
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.returncode == 2 and 'pip install ".[torch]"' in process.stderr


def make_spectra(n_rows, seed):
    """Return broad bands with a large baseline, and the amplitude of one faint band."""
    rng, axis = np.random.default_rng(seed), np.linspace(0, 1, 60)
    bands = np.exp(-(((axis - np.linspace(0, 1, 6)[:, None]) / 0.3) ** 2))
    amplitudes = rng.normal(size=(n_rows, 6))
    baseline = rng.lognormal(0, 0.4, size=(n_rows, 1))
    X = baseline + (amplitudes * [0.1, 0.1, 0.002, 0.1, 0.1, 0.1]) @ bands
    return X + rng.normal(0, 1e-6, X.shape), amplitudes[:, 2]


@pytest.mark.parametrize("name", ["linear", "mlp", "linear-regressor", "mlp-regressor"])
@pytest.mark.parametrize("n_rows", [50, 300, 1_200])
def test_faint_signal_in_collinear_columns_is_learned(name, n_rows):
    (X, y), (x_test, y_test) = make_spectra(n_rows, 0), make_spectra(500, 1)
    if not name.endswith("regressor"):
        y, y_test = y > 0, y_test > 0
    assert make_model(name).set_params(random_state=0).fit(X, y).score(x_test, y_test) > 0.85


def test_mlp_falls_back_to_linear_model_on_noisy_linear_target():
    X = np.random.default_rng(0).normal(size=(2_300, 30))
    y = X[:, :10].sum(axis=1) + 5 * np.random.default_rng(1).normal(size=len(X))
    linear, mlp = (
        make_model(name).set_params(random_state=0).fit(X[:300], y[:300]).score(X[300:], y[300:])
        for name in ("linear-regressor", "mlp-regressor")
    )
    assert mlp > linear - 0.01
