"""The validated parameters and data of a search."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from gafs.config import SearchConfig
from gafs.constraints import Constraints, Indices, Mask
from gafs.engine.config import BUDGET, TUNING, EngineConfig
from gafs.evaluation.evaluator import Evaluator
from gafs.evaluation.metrics import Metric
from gafs.evaluation.samples.folds import (
    Folds,
    has_explicit_indices,
    is_population,
    make_folds,
    resolve_cv,
)
from gafs.evaluation.samples.validated_data import ValidatedData
from gafs.evaluation.samples.validation import compute_ranks
from gafs.evaluation.tasks import Task, get_task_type
from gafs.evaluation.trainer import Trainer
from gafs.exceptions import InvalidInputError
from gafs.models.adapters.boosters import clone_estimator, get_weight_argument
from gafs.models.model_spec import ModelSpec, set_nested_param
from gafs.models.registry import MODEL_REGISTRY
from gafs.objective import DEFAULT_PRESSURE, Objective
from gafs.search.fingerprint import describe, fingerprint, fingerprint_rows
from gafs.search.plan import Plan, build_plan
from gafs.strategies import get_strategy
from gafs.utils.checks import check_jobs
from gafs.utils.seeds import derive_seed

REFIT_REPEATS = 2  # repeats of the cross-validation for each finalist
CONSTRAINTS = ("min_features", "max_features", "keep", "feature_groups", "feature_costs")


def build_model_spec(config: SearchConfig, task_type: type[Task] | None = None) -> ModelSpec:
    """Return the model of `config`. A built-in name resolves to the variant for `task_type`."""
    name = config.estimator or "mlp" if isinstance(config.estimator, str | None) else None
    task_name = (
        f"{name.removesuffix('-regressor')}{task_type.model_suffix}" if name and task_type else None
    )
    estimator = task_name if task_name in MODEL_REGISTRY else config.estimator
    params = config.estimator_params, config.search_params
    return ModelSpec.from_params(estimator, *params, config.masking)


def resolve_task_type(config: SearchConfig, y: Any) -> type[Task]:
    return get_task_type(y, ModelSpec.from_params(config.estimator).estimator)


@dataclass(frozen=True)
class Problem:
    """What depends on the rows is derived, so a nested fold is `problem.take_rows(indices)`."""

    rows: ValidatedData
    config: SearchConfig
    model: ModelSpec
    metric: Metric
    objective: Objective
    start: Mask | None
    seed: int
    flatten: bool = True

    @classmethod
    def from_config(cls, config: SearchConfig, rows: ValidatedData, names: list[str]) -> Problem:
        """Validate `config`, whose `random_state` is an integer seed, against `rows`."""
        model = build_model_spec(config, type(rows.task))
        check_jobs(config.n_jobs)
        rows.task.check_targets(rows.y)
        rows.task.adapt_estimator(model.estimator, rows.y)
        if rows.weights is not None:
            get_weight_argument(model.estimator)
        is_dense = isinstance(rows.matrix, np.ndarray) and not len(rows.categorical)
        if config.binarize and not is_dense:
            raise InvalidInputError("binarize needs a dense array of numbers, such as images")
        has_default = config.strategy == "classic" and config.tolerance is None
        pressure = (
            DEFAULT_PRESSURE if has_default and config.pressure == "auto" else config.pressure
        )
        constraints = Constraints(names, **config.get_values(*CONSTRAINTS))
        objective = Objective(constraints, pressure, config.tolerance)
        start = None if config.start is None else constraints.build_mask(config.start, "start")
        if start is not None and not start.any():
            raise InvalidInputError("start names no feature")
        metric = rows.task.build_metric(config.scoring, rows, config.positive)
        problem = cls(rows, config, model, metric, objective, start, config.random_state)
        if rows.matrix.ndim == 3 and not (model.name or model.accepts_category_codes):
            problem = replace(problem, flatten=not problem.trainer.accepts_3d_input(rows))
        problem.description  # noqa: B018 (makes the folds, which validates `cv`)
        return problem

    def take_rows(self, indices: Indices) -> Problem:
        rows = self.rows.take_rows(indices)
        rows.task.check_targets(rows.y)
        cv = None if has_explicit_indices(self.config.cv) else self.config.cv
        return replace(self, rows=rows, config=replace(self.config, cv=cv))

    @property
    def constraints(self) -> Constraints:
        return self.objective.constraints

    @property
    def is_guided(self) -> bool:
        return self.config.strategy == "guided"

    @cached_property
    def is_population(self) -> bool:
        return has_explicit_indices(self.config.cv) and is_population(self.cv_repeats[0])

    @cached_property
    def plan(self) -> Plan:
        rows = self.rows
        independent = len(np.unique(rows.cluster_ids)) * rows.task.get_informative_fraction(rows.y)
        return build_plan(
            len(rows), math.inf if self.is_population else independent, self.constraints.n_genes
        )

    @cached_property
    def engine_config(self) -> EngineConfig:
        """The operators and the budget of the model stage."""
        config = get_strategy(self.config.strategy)
        if self.is_guided:
            names = (*BUDGET, "population_size")
            config = replace(config, **{name: getattr(self.plan, name) for name in names})
        return config.override(**self.config.get_values(*BUDGET, *TUNING))

    def configure_cheap_stage(self, config: EngineConfig) -> EngineConfig:
        """Return `config` with the user's settings. It still stops early if it stagnates."""
        values = self.config.get_values(*BUDGET, *TUNING)
        return config.override(**values | {"patience": self.config.patience or config.patience})

    def get_stage_seed(self, name: str) -> int:
        return derive_seed(self.seed, *name.encode())

    @cached_property
    def cv_repeats(self) -> list[Folds]:
        """The folds of the search, then those of the finalists' refits."""
        cv, seeds = self.config.cv, [derive_seed(self.seed, r) for r in range(1 + REFIT_REPEATS)]
        if isinstance(cv, Integral):
            return [self._subsample(resolve_cv(cv, self.rows, seed), seed) for seed in seeds]
        if cv is not None:
            folds = resolve_cv(cv, self.rows, self.seed)
            return [folds] * (1 if is_population(folds) else len(seeds))
        return [*map(self._make_folds, seeds)]

    @cached_property
    def trainer(self) -> Trainer:
        """The trainer of the final model and of the baselines."""
        estimator, shape = clone_estimator(self.model.estimator), self.rows.matrix.shape
        if self.model.name and self.metric.balanced:
            set_nested_param(estimator, "balanced", self.metric.balanced)
        has_shape = any("image_shape" in name for name in self.config.estimator_params or ())
        if self.model.name and len(shape) == 3 and not has_shape:
            set_nested_param(estimator, "image_shape", (round(shape[1] ** 0.5),) * 2 + shape[2:])
        trainer = Trainer(estimator, self.model.masking, bool(self.config.binarize))
        return replace(trainer, flatten=self.flatten)

    def build_evaluator(self) -> Evaluator:
        """Return the evaluator of candidates, whose estimator has the `search_params`."""
        estimator = clone_estimator(self.trainer.estimator, **self.model.search_params)
        rows = self.rows
        if self.model.accepts_category_codes and rows.is_table and not self.metric.needs_model:
            rows = replace(rows, X=rows.matrix)
            if len(rows.categorical):
                [declared] = [
                    v for k, v in estimator.get_params().items() if k.endswith("categorical")
                ]
                categorical = sorted({*rows.categorical.tolist(), *(declared or ())})
                set_nested_param(estimator, "categorical", categorical)
        trainer = replace(self.trainer, estimator=estimator)
        return Evaluator(rows, trainer, self.metric, self.cv_repeats, self.seed)

    @cached_property
    def description(self) -> dict[str, Any]:
        cv, folds = self.config.cv, self.cv_repeats[0]
        if has_explicit_indices(cv):
            sides = (side.astype(np.int64) for fold in folds for side in fold)
            cv = f"splits {fingerprint(*sides)}"
        description = {
            "estimator": self.trainer.estimator,
            "search_params": self.model.search_params,
            "masking": self.model.masking,
            "binarize": bool(self.config.binarize),
            **({} if self.flatten else {"flatten": False}),
            "auto": self.objective.is_auto,
            "folds": len(folds),
            "cv": cv,
            **self.config.get_values("tolerance", "positive", "strategy", *CONSTRAINTS),
            **{name: getattr(self.engine_config, name) for name in BUDGET + TUNING},
        }
        return describe(description)

    @cached_property
    def data_identity(self) -> dict[str, Any]:
        rows = self.rows
        return {
            "shape": [len(rows), *rows.X.shape[1:]],
            "X": fingerprint_rows(rows.X, rows.row_indices),
            "y": fingerprint(rows.y),
            "sample_weight": fingerprint(rows.weights),
            "groups": fingerprint(None if rows.groups is None else compute_ranks(rows.groups)),
            "times": fingerprint(None if rows.times is None else compute_ranks(rows.times)),
        }

    @cached_property
    def identity(self) -> dict[str, Any]:
        """What a checkpoint must share with this problem."""
        rows, objective, constraints = self.rows, self.objective, self.constraints
        scoring, scores = self.config.scoring, list(self.metric.probe_scores)
        free = (*BUDGET, "search_params", "keep", "feature_groups", "feature_costs")
        return {
            "data": self.data_identity,
            "fit_params": describe(rows.fit_params),
            "seed": self.seed,
            "pressure": "auto" if objective.is_auto else objective.pressure,
            "scoring": self.metric.name,
            "scorer": [describe(scoring, for_identity=True), scores] if callable(scoring) else [],
            "start": fingerprint(self.start),
            "keep": fingerprint(constraints.required_mask),
            "feature_groups": fingerprint(constraints.gene_indices.astype(np.int64)),
            "feature_costs": fingerprint(constraints.feature_costs),
            "search_params": sorted(map(list, self.description["search_params"].items())),
            **{name: value for name, value in self.description.items() if name not in free},
            "estimator": describe(self.trainer.estimator, for_identity=True),
        }

    def _make_folds(self, seed: int) -> Folds:
        folds = make_folds(self.rows, self.plan.folds, seed)
        return self._subsample(folds[-self.plan.scored_folds :], seed)

    def _subsample(self, folds: Folds, seed: int) -> Folds:
        """Return `folds` within the plan's limits on training and validation rows."""
        plan, rng = self.plan, np.random.default_rng(seed)

        def sample_rows(rows: Indices, limit: int) -> Indices:
            return np.sort(rng.permutation(rows)[:limit])

        return [
            (sample_rows(a, plan.max_training_rows), sample_rows(b, plan.max_validation_rows))
            for a, b in folds
        ]
