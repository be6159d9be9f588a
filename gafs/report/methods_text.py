"""A methods paragraph for a paper, generated from one result."""

from collections.abc import Iterator
from typing import Any

from gafs.report import summary_text as text
from gafs.report.metric_formatting import CI_LABEL, MetricFormatter
from gafs.result import Result

MODEL_DESCRIPTIONS = {
    "QuickMLP": "a multilayer perceptron (scikit-learn)",
    "Boosting": "gradient-boosted trees (LightGBM)",
    "Linear": "a penalised linear model (scikit-learn)",
}
STAGE_DESCRIPTIONS = {
    "least_squares": "a penalised least-squares criterion",
    "surrogate": "the loss of a surrogate network, with simulated annealing as the mutation",
}


def format_methods(result: Result) -> str:
    parts = _describe_selection(result), _describe_splits(result), _describe_estimate(result)
    return " ".join(sentence for part in parts for sentence in part)


def _describe_selection(result: Result) -> Iterator[str]:
    settings, folds = result.settings, result.settings.get("folds", 1)
    rows = f" on {result.data['training_rows']:,} rows" if result.data else ""
    yield (
        f"{text.get_feature_noun(result).capitalize()}s were selected{rows} with gafs "
        f"{result.versions['gafs']} (seed {result.seed}), a genetic algorithm."
    )
    for stage in (result.stages or [])[:-1]:
        yield (
            f"A stage of {stage['generations']:,} generations scored {stage['offspring_count']:,} "
            f"offspring by {STAGE_DESCRIPTIONS[stage['name']]}."
        )
    subject = "The last stage" if len(result.stages or ()) > 1 else "It"
    yield f"{subject} evaluated {result.evaluations:,} subsets."
    if "estimator" in settings:
        validation = f"{folds}-fold cross-validation" if folds > 1 else "a validation split"
        if result.test and result.test["method"] == "population":
            validation = "the same rows"
        model = _describe_model(settings["estimator"])
        metric = MetricFormatter.from_result(result).title
        yield f"Each was scored by the {metric} of {model}, on {validation}."
    yield f"{_describe_size_rule(result)}, which left {text.format_selected_count(result)}."
    if result.rehearsal:
        choice = "A ridge penalty" if result.stages else "A feature ranking"
        yield f"{choice} and a subset size were first chosen by cross-validation."
    if keep := settings.get("keep"):
        names = keep if isinstance(keep, list) else [keep]
        yield f"Every subset had to contain {', '.join(map(str, names))}."


def _describe_splits(result: Result) -> Iterator[str]:
    roles = text.get_schema(result).get("roles", {})
    if (result.test or {}).get("groups"):
        detected = (result.data or {}).get("grouped_by")
        group_name = repr(roles["groups"]) if "groups" in roles else detected
        group_key = group_name or "a group, or all their values,"
        yield f"Rows that share {group_key} stayed on one side of every split."
    if "time" in roles:
        yield f"Every split trained on rows earlier in {roles['time']} than it scored."
    if "weights" in roles:
        yield f"Rows were weighted by {roles['weights']}."


def _describe_estimate(result: Result) -> Iterator[str]:
    if not (test := result.test) or test["method"] == "population":
        return
    formatter = MetricFormatter.from_result(result)
    method = f"On a held-out test set of {test['rows']:,} rows"
    if test["method"] == "nested":
        fold_count = len((result.stability or test)["n_selected"])
        sizes = text.format_fold_sizes(result)
        method = f"In nested cross-validation with {fold_count} outer folds, which selected {sizes}"
    label = "mean " * bool(test.get("targets")) + formatter.label
    baseline = formatter.format_value(test["fe_all_features"])
    yield (
        f"{method}, the {label} was {formatter.format_estimate(test, CI_LABEL)}, "
        f"against {baseline} with all {text.get_feature_noun(result)}s."
    )


def _describe_size_rule(result: Result) -> str:
    settings = result.settings
    if result.picked:
        return "The best subset of a size chosen afterwards was kept"
    if settings.get("min_features") == settings.get("max_features") is not None:
        return "The best subset of a fixed size was kept"
    if settings.get("tolerance") is not None:
        return f"The smallest subset within {settings['tolerance']:g} points of the best was kept"
    if settings.get("auto") and result.stages:
        return "Validation loss was traded against the logarithm of the subset's size"
    if settings.get("auto"):  # the rule of results that have no stages
        return (
            "The smallest subset within one paired standard error of the best, or within 1% of the "
            "best's gain over a dummy baseline, was kept"
        )
    return f"Size and error were weighted at a pressure of {result.pressure:g}"


def _describe_model(description: dict[str, Any]) -> str:
    if description["class"] == "ProportionalHazards":
        return f"a proportional-hazards model built on {_describe_model(description['estimator'])}"
    if description["class"] == "Pipeline":
        return f"a pipeline that ends in {_describe_model(description['steps'][-1][1])}"
    stem = description["class"].removesuffix("Classifier").removesuffix("Regressor")
    return MODEL_DESCRIPTIONS.get(stem, description["class"])
