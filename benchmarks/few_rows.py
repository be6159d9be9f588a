"""Compare gafs with recursive elimination by ridge regression, at 15 columns of small tables."""

from itertools import product

import numpy as np
from joblib import Parallel, delayed
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks import common, judge
from benchmarks.datasets import load_split

NAMES, SIZE = ("colon", "leukemia", "warpar10p", "sonar", "ionosphere"), 15


def run_trial(args, name, seed):
    """Return each method's mean accuracy over logistic regression and an SVC."""
    split = load_split(args, name, seed)
    train, test = judge.scale_features(split)
    with threadpool_limits(1):
        settings = {"pressure": "auto", "n_jobs": 1, "random_state": seed} | common.get_budget(args)
        subsets = {
            "gafs": split.select(SIZE, **settings).support_,
            "rfe": RFE(RidgeClassifier(), n_features_to_select=SIZE, step=0.1)
            .fit(train, split.y_train)
            .support_,
        }
        return {
            method: 100
            * float(
                np.mean(
                    [
                        model.fit(train[:, mask], split.y_train).score(test[:, mask], split.y_test)
                        for model in (LogisticRegression(max_iter=300), SVC())
                    ]
                )
            )
            for method, mask in subsets.items()
        }


def measure_accuracy(args, results):
    trials = list(product(NAMES[: 1 if args.quick else None], common.get_seeds(args, 20)))
    outcomes = Parallel(1 if args.quick else -1)(delayed(run_trial)(args, *t) for t in trials)
    for (name, seed), scores in zip(trials, outcomes, strict=True):
        results.add({"data": name, "seed": seed}, **scores)


PARTS = {"accuracy": measure_accuracy}


def main(argv=None):
    common.run_benchmarks("few_rows", __doc__, PARTS, argv)


if __name__ == "__main__":
    main()
