"""Generators of tables whose informative columns are known. The defaults were tuned on these."""

import zlib
from functools import partial

import numpy as np


def draw_blocks(rng, n_rows, n_features, correlation):
    """Return unit normals, equicorrelated within blocks of ten columns."""
    shared = rng.normal(size=(n_rows, n_features // 10 + 1)).repeat(10, axis=1)[:, :n_features]
    return correlation**0.5 * shared + (1 - correlation) ** 0.5 * rng.normal(size=shared.shape)


def make_problem(n_rows, n_features, size, function, rng, correlation=0.0, snr=6.0, classes=0):
    """Return X, y and the informative columns. `function` maps those columns to the signal."""
    X = draw_blocks(rng, n_rows, n_features, correlation)
    support = rng.choice(n_features, size, replace=False)
    signal = function(X[:, support], rng)
    y = signal / signal.std() + rng.normal(size=n_rows) / snr**0.5
    if classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    return X, y, set(support.tolist())


def sum_linear_terms(X, rng):
    return X @ (rng.uniform(1, 2.2, X.shape[1]) * rng.choice([-1, 1], X.shape[1]))


def sum_curves(X, rng):
    return np.sin(2 * X[:, 0]) + np.abs(X[:, 1]) + np.tanh(X[:, 2]) + np.exp(X[:, 3] / 2)


def sum_steps(X, rng):
    return (rng.uniform(-0.8, 0.8, X.shape[1]) < X).sum(axis=1) + 0.0


def sum_products(X, rng):
    return X[:, 0] * X[:, 1] + X[:, 2] * (X[:, 3] > 0) + X[:, 4] / 1.5


def compute_parity(X, rng):
    return np.sign(X).prod(axis=1)


def compute_radius(X, rng):
    return np.linalg.norm(X, axis=1)


def apply_rules(X, rng):
    return np.where(X[:, 0] > 0, (X[:, 1] > 0) & (X[:, 2] > -0.5), X[:, 3] > X[:, 4]) + 0.0


PROBLEMS = {
    name: partial(make_problem, *arguments, **options)
    for name, arguments, options in [
        ("linear, 80 × 1,500", (80, 1_500, 4, sum_linear_terms), {"correlation": 0.3}),
        ("linear, 250 × 800", (250, 800, 12, sum_linear_terms), {"correlation": 0.5}),
        ("linear, 400 × 60", (400, 60, 15, sum_linear_terms), {"correlation": 0.7}),
        ("linear, 1,200 × 700", (1_200, 700, 40, sum_linear_terms), {"correlation": 0.3}),
        ("linear, 4,000 × 40", (4_000, 40, 12, sum_linear_terms), {"snr": 1}),
        ("two classes, 160 × 600", (160, 600, 3, sum_linear_terms), {"classes": 2}),
        ("two classes, 900 × 400", (900, 400, 10, sum_linear_terms), {"classes": 2}),
        ("three classes, 600 × 80", (600, 80, 6, sum_linear_terms), {"classes": 3}),
        ("curves, 300 × 150", (300, 150, 4, sum_curves), {}),
        ("steps, 700 × 200", (700, 200, 6, sum_steps), {"correlation": 0.4}),
        ("products, 600 × 300", (600, 300, 5, sum_products), {}),
        ("radius, 800 × 120", (800, 120, 5, compute_radius), {"classes": 2, "snr": 20}),
        ("rules, 2,000 × 80", (2_000, 80, 5, apply_rules), {}),
        ("parity of 2, 700 × 500", (700, 500, 2, compute_parity), {"classes": 2}),
        ("parity of 3, 1,500 × 100", (1_500, 100, 3, compute_parity), {"classes": 2}),
    ]
}


def make(name, seed):
    return PROBLEMS[name](np.random.default_rng([zlib.crc32(name.encode()), seed]))
