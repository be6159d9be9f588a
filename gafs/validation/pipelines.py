"""Nested cross-validation of a Pipeline that holds the selector. Each fold fits every step."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.pipeline import Pipeline

from gafs.config import SearchConfig
from gafs.evaluation.samples.folds import resolve_cv
from gafs.evaluation.tasks import get_task_type
from gafs.evaluation.trainer import Trainer
from gafs.exceptions import InvalidInputError
from gafs.ingestion import COLUMN_LISTS, ingest_data
from gafs.models.adapters.boosters import clone_estimator
from gafs.search.problem import build_model_spec
from gafs.selector import GeneticSelector
from gafs.utils.frames import get_column_names
from gafs.utils.seeds import draw_seed
from gafs.validation.nested_cv import NestedCVResult


def cross_validate_pipeline(
    pipeline: Pipeline, X: Any, y: Any, cv: Any, fit_params: dict[str, Any]
) -> NestedCVResult:
    indices = [i for i, (_, step) in enumerate(pipeline.steps) if isinstance(step, GeneticSelector)]
    if len(indices) != 1:
        raise InvalidInputError(f"the pipeline must hold one GeneticSelector, not {len(indices)}")
    [index] = indices
    (name, selector), is_last = pipeline.steps[index], index == len(pipeline.steps) - 1
    config = SearchConfig.from_selector(selector)
    task_type = get_task_type(y, build_model_spec(config).estimator if is_last else pipeline)
    # The selector's column parameters refer to its own input, which may differ from X.
    lists = config.get_values(*COLUMN_LISTS).values()
    named = [column for columns in lists for column in np.ravel(columns).tolist()]
    include = [column for column in named if column in (get_column_names(X) or ())] or None
    outer = GeneticSelector(pipeline, include=include, detect_groups=config.detect_groups)
    outer_config = SearchConfig.from_selector(outer)
    inputs = ingest_data(outer_config, X, y, fit_params, splitters=[cv, config.cv])
    pipeline, rows, dataset = inputs.config.estimator, inputs.build_rows(task_type), inputs.dataset
    rows.task.check_targets(rows.y)
    metric = rows.task.build_metric(config.scoring, rows, config.positive)
    all_columns, seed = np.ones(rows.n_features, bool), draw_seed(config.random_state)

    prefix = "" if get_config()["enable_metadata_routing"] else f"{name}__"
    routed = {"groups": dataset.groups, "times": dataset.times}
    routed["sample_weight"] = dataset.weights if prefix and not is_last else None
    routed = {prefix + key: value for key, value in routed.items() if value is not None}
    routed_rows = replace(rows, fit_params=rows.fit_params | routed)
    trainer = Trainer(clone_estimator(pipeline, **{f"{name}__checkpoint": None}))
    replacement = build_model_spec(config, task_type).estimator if is_last else "passthrough"
    baseline = Trainer(clone_estimator(pipeline, **{name: replacement}))

    supports, nested = [], NestedCVResult(rows, metric, [], [], [])
    for fold in resolve_cv(cv, rows, seed):
        model = trainer.fit(routed_rows, all_columns, seed, fold[0])
        supports.append(_get_named_support(model, index))
        nested.fold_predictions.append(trainer.predict_fold(model, rows, all_columns, fold, metric))
        outcome = baseline.fit_predict_fold(rows, all_columns, fold, metric, seed)
        nested.all_features_outcomes.append(outcome)
    nested.supports = list(pd.concat(supports, axis=1, sort=False).eq(True).to_numpy().T)
    return nested


def _get_named_support(pipeline: Pipeline, index: int) -> pd.Series:
    """Return the mask of step `index` by name if possible: folds may have different categories."""
    earlier = [step for _, step in pipeline.steps[:index] if step not in (None, "passthrough")]
    has_names = earlier and all(hasattr(step, "get_feature_names_out") for step in earlier)
    names = pipeline[:index].get_feature_names_out() if has_names else None
    return pd.Series(pipeline[index].support_, names)
