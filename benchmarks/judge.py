"""Judges: fixed reference models that score a subset on the test set. No selector uses them."""

import math
import warnings

import numpy as np
from joblib import Parallel, delayed
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

PRESSURE = 0.3


def scale_features(split):
    """Return the training and test features, scaled with training statistics only."""
    train, test = split.x_train.astype(np.float32), split.x_test.astype(np.float32)
    if not split.is_image:
        scaler = StandardScaler().fit(train)
        return scaler.transform(train), scaler.transform(test)
    mean, scale = train.mean(axis=0), train.std()
    return (train - mean) / scale, (test - mean) / scale


def compute_mlp_score(train, y_train, test, y_test, *, regression=False, seeds=(0, 1, 2)):
    """Return the mean test accuracy in percent, or 100·R² for regression."""
    if regression:
        mean, scale = y_train.mean(), y_train.std()
        y_train, y_test = (y_train - mean) / scale, (y_test - mean) / scale
    models = [
        (MLPRegressor if regression else MLPClassifier)(
            hidden_layer_sizes=(256,),
            batch_size=min(256, len(train)),
            alpha=0.05,
            learning_rate_init=2e-3,
            max_iter=min(200, math.ceil(4700 * 256 / len(train))),
            random_state=seed,
        )
        for seed in seeds
    ]
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore", ConvergenceWarning)
        scores = [model.fit(train, y_train).score(test, y_test) for model in models]
    return 100 * float(np.mean(scores))


def score_with_mlp(split, indices):
    train, test = (rows[:, indices] for rows in scale_features(split))
    return compute_mlp_score(train, split.y_train, test, split.y_test, regression=split.regression)


def score_pca_with_mlp(split, size):
    train, test = scale_features(split)
    pca = PCA(size, random_state=0).fit(train)
    train, test = pca.transform(train), pca.transform(test)
    return compute_mlp_score(train, split.y_train, test, split.y_test, regression=split.regression)


def score_with_svc(split, indices):
    model = make_pipeline(MinMaxScaler(), SVC(cache_size=2000))
    model.fit(split.x_train[:, indices], split.y_train)
    return 100 * model.score(split.x_test[:, indices], split.y_test)


def compute_reference_fitness(split, indices, score, pressure=PRESSURE):
    """Return the Fitness for a judge's `score`, computed independently of gafs."""
    fs = 100 * (len(indices) - 1) / (split.x_train.shape[1] - 1)
    return pressure * fs + (1 - pressure) * (100 - score)


def add_evaluated_runs(results, runs):
    """Score `runs` of (key, metrics, split, indices) in parallel, after all timing."""
    for key, metrics, _, indices in runs:
        results.add(key, **metrics, indices=indices)
    jobs = Parallel(
        -1 if len(runs) > 1 and len(runs[0][2].y_train) > 100 else 1, return_as="generator"
    )
    all_scores = jobs(
        delayed(evaluate_subset)(*run[2:], run[0].get("pressure", PRESSURE)) for run in runs
    )
    for (key, metrics, _, indices), scores in zip(runs, all_scores, strict=True):
        results.add(key, **metrics, **scores, indices=indices)


def evaluate_subset(split, indices, pressure=PRESSURE):
    score = score_with_mlp(split, indices)
    fitness = compute_reference_fitness(split, indices, score, pressure)
    return {"n_selected": len(indices), "score": score, "fitness": fitness}
