"""Sentences about a result, shared by the terminal summary and the report."""

import math
from typing import Any

from gafs.report.metric_formatting import CI_LABEL, MetricFormatter, format_significant, is_finite
from gafs.result import Result
from gafs.utils.checks import format_list
from gafs.utils.text import format_parameters_as_flags

NOT_SIGNIFICANT = "The selected features do not predict significantly better than chance."
SUBSTITUTES_HEADING = "Substitutes for each feature, and the points of error that each swap adds:"


def get_schema(result: Result) -> dict[str, Any]:
    return result.data["schema"] if result.data else {}


def format_for_interface(result: Result, text: str) -> str:
    """Name the parameters in `text` as flags, if the run read its data from a file."""
    return format_parameters_as_flags(text) if get_schema(result).get("from_file", True) else text


def get_image_shape(result: Result) -> list[int] | None:
    return get_schema(result).get("image_shape")


def get_feature_noun(result: Result) -> str:
    return "pixel" if get_image_shape(result) else "feature"


def format_selected_count(result: Result) -> str:
    return f"{result.n_selected:,} of {result.n_features_in:,} {get_feature_noun(result)}s"


def get_data_name(result: Result) -> str:
    return (result.data or {}).get("name") or "the data"


def format_target_name(result: Result) -> str:
    schema = get_schema(result)
    names = schema.get("targets") or [schema.get("target")]
    if schema.get("event"):
        return f"the time to {schema['event']} ({names[0]})"
    if len(names) > 4:
        return f"{len(names)} targets, {names[0]} to {names[-1]}"
    if len(names) > 1:
        return f"{', '.join(names[:-1])} and {names[-1]}"
    if not names[0]:
        return "the class" if "classes" in (result.data or {}) else "the target"
    return names[0] if schema["has_header"] else f"column {names[0]}"


def format_warnings(result: Result) -> list[str]:
    """Return the warnings that precede every score."""
    lines = [NOT_SIGNIFICANT] if result.test and not result.test["found"] else []
    if names := result.giveaway:
        remedy = f"without {format_list(names)}"  # `study` has no parameter that drops columns
        if get_schema(result).get("from_file", True):
            remedy = format_for_interface(result, f"with `drop={names!r}`")
        verb, subject = ("determines", "it is") if len(names) == 1 else ("determine", "they are")
        lines.append(
            f"Possible target leakage: {format_list(names)} alone nearly {verb} "
            f"{format_target_name(result)}. If {subject} unavailable at prediction time, or "
            f"derived from the target, run again {remedy}."
        )
    return lines + ["The run was interrupted: this is the best so far."] * result.interrupted


def format_headline(result: Result) -> str:
    prefix, target = f"In {get_data_name(result)}, ", format_target_name(result)
    count = format_selected_count(result)
    if not (test := result.test):
        return f"{prefix}the search selected {count} for {target}. No test error was measured."
    formatter = MetricFormatter.from_result(result)
    label = f"a mean {formatter.label} of" if test.get("targets") else formatter.label
    score = formatter.format_value(test["fe"])
    if test["method"] != "population":
        score = formatter.format_estimate(test, CI_LABEL)
    baseline = formatter.format_value(test["fe_all_features"])
    scores = f"{label} {score}, against {baseline} with all {result.n_features_in:,}"
    if is_finite(test.get("typical_miss")):
        scores += f"; mean absolute error {format_significant(test['typical_miss'])} in {target}"
    if test["method"] != "nested":
        verb = "predicts" if result.n_selected == 1 else "predict"
        return f"{prefix}{count} {verb} {target} with {scores}."
    return (
        f"{prefix}gafs selects {count} for {target}. In nested cross-validation, where it selected "
        f"{format_fold_sizes(result)}, the method gives {scores}."
    )


def format_fold_sizes(result: Result) -> str:
    sizes = (result.stability or result.test or {})["n_selected"]
    return f"{min(sizes):,}" + f" to {max(sizes):,}" * (max(sizes) > min(sizes))


def format_estimate_notes(result: Result) -> list[str]:
    if not (test := result.test):
        return []
    formatter, groups = MetricFormatter.from_result(result), test.get("groups")
    rows, added = f"{test['rows']:,} rows", test.get("added_interval", [math.nan])
    if groups and groups < test["rows"]:
        rows += f" ({groups:,} independent)"
    sources = {
        "hold-out": f"That comes from a held-out test set of {rows}.",
        "nested": f"That estimate uses all {rows}: it evaluates the selection procedure, and not "
        "the features listed here, which were selected on every row.",
        "population": f"The {rows} are the whole population, used for both training and scoring.",
    }
    grouping_notes = format_grouping_notes((result.data or {}).get("grouped_by"))
    notes = [sources[test["method"]]]
    notes += [format_for_interface(result, note) for note in grouping_notes]
    if test["method"] != "population" and all(map(is_finite, added)):
        [middle] = formatter.format_changes([sum(added) / 2])
        low, high = formatter.format_changes(added)
        points = " points" if formatter.format_value(0).endswith("%") else ""
        notes.append(
            f"On the same rows, the difference from all {get_feature_noun(result)}s is "
            f"{middle}{points} ({CI_LABEL}{low} to {high})."
        )
    if failure := test.get("all_features_failure"):
        notes.append(f"The model failed with all {get_feature_noun(result)}s: {failure}")
    notes.append(f"A dummy baseline gives {formatter.format_value(test['fe_constant'])}.")
    upper_bound = test["interval"][1]
    if test["found"] and is_finite(upper_bound) and upper_bound >= test["fe_constant"]:
        notes.append("The signal is significant, but this metric does not clearly beat that.")
    if result.balanced_error is not None and result.metric != "balanced_error":
        accuracy = MetricFormatter.from_metric_name("balanced_error")
        balanced = accuracy.format_value(test["balanced_error"])
        notes.append(f"There is class imbalance; the balanced accuracy is {balanced}.")
    if result.picked:
        notes.append(
            "This size was picked after the search. Its test error is unbiased only if the size "
            "was chosen without looking at test errors."
        )
    return notes


def format_grouping_notes(grouped_by: str | None) -> list[str]:
    effect = "stay on one side of every split; `detect_groups=False` disables that."
    return [f"Rows that share {grouped_by} are groups, which {effect}"] if grouped_by else []


def format_target_scores(result: Result) -> list[str]:
    lines = []
    for target in (result.test or {}).get("targets", ()):
        formatter = MetricFormatter.from_metric_name(target["metric"])
        score = f"{formatter.label} {formatter.format_estimate(target)}"
        baseline = formatter.format_value(target["fe_all_features"])
        lines.append(f"{target['name']}: {score}, against {baseline} with all.")
    return lines


def format_numbering_notes(result: Result) -> list[str]:
    """Return a note on the numbering of features that have no names."""
    schema = get_schema(result)
    if schema.get("image_shape"):
        return ["Pixels are named by row and column, counted from 0 at the top left."]
    if schema.get("zero_based") is not None and result.plan:
        return ["Features have the numbers that the file gives them."]
    if schema.get("features") is None:
        return ["Features are numbered by position, counted from 0: x0 is the first column."]
    if schema["has_header"]:
        return []
    return ["Columns are numbered by their position in the file, counted from 0."]


def format_start_notes(result: Result) -> list[str]:
    if not (start := result.start):
        return []
    test_scores = ""
    if result.test and is_finite(start.get("test_fe")):
        formatter = MetricFormatter.from_result(result)
        initial, selected = map(formatter.format_value, (start["test_fe"], result.test["fe"]))
        test_scores = f"test {formatter.label} {initial}, against {selected} after the search, and "
    score = f"{start['fe']:.2f}" if is_finite(start["fe"]) else "unknown"
    subset = f"The initial subset ({format_list(start['names'], 8)})"
    return [f"{subset} has {test_scores}a validation error of {score}, against {result.fe:.2f}."]


def format_substitutes(result: Result) -> dict[str, str]:
    """Map each selected feature to its substitutes, as text."""
    return {
        name: ", ".join(f"{item['name']!r} ({item['added_fe']:+z.1f})" for item in items) or "none"
        for name, items in (result.substitutes or {}).items()
    }


def format_comparison_notes(result: Result) -> list[str]:
    return [f"{row['note']}." for row in result.comparison or () if row["note"]]


def format_stability_note(result: Result) -> str:
    assert result.stability
    nested, formatter = result.stability, MetricFormatter.from_result(result)
    sizes = nested["n_selected"]
    index = f"{nested['index']:.2f}" if is_finite(nested["index"]) else "unknown"
    return (
        f"In {len(sizes)} outer folds, the method selected {', '.join(map(str, sizes))} "
        f"{get_feature_noun(result)}s, with {formatter.label} {formatter.format_estimate(nested)}. "
        f"Its stability index is {index}: 1 is identical subsets, and 0 is chance."
    )
