"""Builds the sections of a result that describe the data and the estimate."""

from dataclasses import asdict
from typing import Any, cast

import numpy as np

from gafs.constraints import Constraints
from gafs.data import Dataset
from gafs.data.schema import Schema
from gafs.evaluation.samples.validated_data import ValidatedData
from gafs.sections import DataSection, Point, StabilitySection, TestSection
from gafs.validation.assessment import Assessment
from gafs.validation.nested_cv import NestedCVResult, find_failure_reason

MAX_SAMPLE_IMAGES = 8


def build_data_section(
    dataset: Dataset, rows: ValidatedData, test_y: np.ndarray, front: list[Point]
) -> DataSection:
    """Describe `dataset`, whose training `rows` were searched."""
    boundary = len(rows) - (dataset.n_validation if dataset.test else 0)
    splits = {"training": rows.y[:boundary], "validation": rows.y[boundary:], "test": test_y}
    section: DataSection = {
        "name": dataset.name,
        "task": rows.task.name,
        "training_rows": len(rows),
        "notes": dataset.notes,
        "grouped_by": dataset.grouped_by,
        "positions": dataset.feature_indices,
        "schema": asdict(Schema.from_dataset(dataset, {n for p in front for n in p["names"]})),
    }
    splits = {name: y for name, y in splits.items() if len(y)}
    section |= cast(DataSection, rows.task.build_data_section(splits))
    if dataset.image_shape:
        examples = np.unique(rows.task.get_strata(rows.y), return_index=True)[1][:MAX_SAMPLE_IMAGES]
        sample = slice(None, None, 1 + len(rows) // 10_000)
        mean = rows.build_input(None, "drop", sample).mean(axis=0)
        images = np.nan_to_num([mean, *rows.build_input(None, "drop", examples)])
        images = 255 * (images - images.min()) / (np.ptp(images) or 1)
        images = images.round().astype(int).reshape(-1, *dataset.image_shape)
        section["mean_image"], *section["sample_images"] = images.tolist()
    return section


def build_test_section(nested: NestedCVResult, method: str) -> TestSection:
    estimate, is_exact = Assessment.from_nested_cv(nested), method == "population"
    rows, metric, pooled = nested.rows, nested.metric, nested.pooled_predictions
    outcomes: Any = nested.all_features_outcomes
    baselines = metric.estimate_per_target(outcomes, rows) if nested.all_features_error else {}
    errors = metric.estimate_per_target(nested.fold_predictions, nested.resampling_rows)
    section: TestSection = {
        "method": method,
        "rows": estimate.rows,
        "groups": None if rows.linked_ids is None else len(np.unique(rows.linked_ids[pooled.test])),
        "n_selected": estimate.n_selected,
        "fe": estimate.fe,
        "interval": [estimate.fe] * 2 if is_exact else list(estimate.interval),
        "scale": metric.get_score_range(nested.fold_predictions, rows),
        "fe_all_features": estimate.fe_all_features,
        "added_interval": list(estimate.added_interval),
        "all_features_failure": find_failure_reason(outcomes),
        "fe_constant": estimate.fe_constant,
        "found": estimate.fe < estimate.fe_constant if is_exact else estimate.found,
        "balanced_error": estimate.balanced_error,
        "targets": [
            {"name": key[0], "metric": key[1], "fe": error.fe}
            | {"interval": list(error.compute_interval(nested.se_inflation))}
            | {"fe_all_features": baselines[key].fe if key in baselines else None}
            for key, error in errors.items()
        ],
    }
    plot_data = rows.task.build_test_section(rows.y[pooled.test], pooled.predictions)
    return section | cast(TestSection, plot_data)


def build_stability_section(nested: NestedCVResult, constraints: Constraints) -> StabilitySection:
    forced = constraints.expand_mask(constraints.required_mask)
    frequency = nested.frequency * ~forced
    selected = np.argsort(-frequency, kind="stable")[: np.count_nonzero(frequency)]
    return {
        "fe": nested.selected_error.fe,
        "interval": list(nested.interval),
        "n_selected": nested.n_selected,
        "index": nested.compute_stability(forced),
        "frequency": {constraints.names[index]: float(frequency[index]) for index in selected},
        "forced": [constraints.names[index] for index in np.flatnonzero(forced)],
    }
