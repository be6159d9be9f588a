"""The summaries that the command prints before and after a search."""

import sys
import textwrap
from functools import partial
from pathlib import Path

import numpy as np

from gafs.report import summary_text as text
from gafs.report.metric_formatting import MetricFormatter
from gafs.report.search_text import format_search_notes
from gafs.result import Result
from gafs.utils.checks import format_list
from gafs.utils.text import format_parameters_as_flags
from gafs.workflow.study import Study

MAX_IMAGE_WIDTH, MAX_LISTED = 64, 12


def format_data_summary(study: Study, task_given: bool) -> str:
    dataset, rows, fold = study.dataset, study.rows, study.fold
    if dataset.image_shape:
        features = "images of " + " x ".join(map(str, dataset.image_shape))
    else:
        n_categorical = len(dataset.categorical)
        n_numeric = dataset.X.shape[1] - n_categorical
        features = f"rows, with {n_numeric:,} numeric and {n_categorical:,} categorical columns"
    target = f" of {format_list(dataset.targets, 6)}" if dataset.targets else ""
    task_note = "" if task_given or dataset.event else " (chosen from the target; --task overrides)"
    lines = [
        f"Read {len(rows):,} {features}.",
        *map(format_parameters_as_flags, dataset.notes),
        *map(format_parameters_as_flags, text.format_grouping_notes(dataset.grouped_by)),
        f"Task: {(rows.task.format_summary(rows.y) + target).rstrip(',')}{task_note}.",
        f"Metric: {MetricFormatter.from_metric_name(study.problem.metric.name).title}.",
    ]
    if (positive := getattr(study.problem.metric, "positive", None)) is not None:
        lines[-1] = f"{lines[-1][:-1]}, with positive class {positive!r} (--positive overrides)."
    if fold is None:
        lines.append("Too few rows for a held-out test set; using nested cross-validation.")
    elif not dataset.whole_population:
        train, test = fold
        lines.append(f"Selecting on {len(train):,} rows; {len(test):,} are the held-out test set.")
        absent = rows.task.find_absent_classes(rows.y[train])
        if unseen := format_list([label for label in absent if label in rows.y[test]]):
            lines.append(f"These labels are in the test rows alone, and count as errors: {unseen}.")
    return "\n".join(lines)


def format_result_summary(result: Result, run_directory: Path) -> str:
    shape = text.get_image_shape(result)
    if shape:
        selection = _draw_mask(result.support.reshape(shape[:2]))
    else:
        selection = _wrap_text(format_list(result.names, 40))
    count = text.format_selected_count(result)
    paragraphs = [
        _wrap_text(*text.format_warnings(result)),
        _wrap_text(text.format_headline(result), *text.format_estimate_notes(result)),
        _wrap_text(*text.format_target_scores(result)),
        f"Selected {count}:\n{selection}",
        _wrap_text(*text.format_numbering_notes(result), *text.format_start_notes(result)),
        _format_substitutes(result) if result.substitutes else "",
        _format_stability(result) if result.stability else "",
        _format_comparison(result) if result.comparison else "",
        _wrap_text("The search: " + " ".join(format_search_notes(result))),
        f"Evaluated {result.evaluations:,} subsets by real fits in {result.seconds:.1f} s, "
        f"with seed {result.seed}.\nThe result and report.html are in {run_directory}",
    ]
    return "\n\n".join(filter(None, paragraphs))


def _wrap_text(*sentences: str) -> str:
    fill = partial(textwrap.fill, width=100, break_on_hyphens=False, break_long_words=False)
    return "\n".join(fill(s, subsequent_indent="    " * s.startswith(" ")) for s in sentences)


def _draw_mask(mask: np.ndarray) -> str:
    step = -(-mask.shape[1] // MAX_IMAGE_WIDTH)
    starts = [np.arange(0, side, step) for side in mask.shape]
    mask = np.logical_or.reduceat(np.logical_or.reduceat(mask, starts[0]), starts[1], axis=1)
    mask = np.pad(mask, [(0, len(mask) % 2), (0, 0)])
    # Each character encodes two pixel rows: neither, the upper, the lower or both.
    glyphs = "·▀▄█" if "utf" in (sys.stdout.encoding or "").lower() else ".^v#"
    return "\n".join("  " + "".join(glyphs[i] for i in row) for row in mask[::2] + 2 * mask[1::2])


def _format_substitutes(result: Result) -> str:
    lines = [f"  {name!r}: {others}" for name, others in text.format_substitutes(result).items()]
    more = ["  The report lists the rest."] * (len(lines) > MAX_LISTED)
    return _wrap_text(text.SUBSTITUTES_HEADING, *lines[:MAX_LISTED], *more)


def _format_stability(result: Result) -> str:
    assert result.stability
    frequencies = list(result.stability["frequency"].items())
    listed = ", ".join(f"{name!r} {value:.0%}" for name, value in frequencies[:MAX_LISTED])
    return _wrap_text(text.format_stability_note(result), f"Selected most often: {listed}.")


def _format_comparison(result: Result) -> str:
    formatter = MetricFormatter.from_result(result)
    lines = [f"{'method':<22}{'features':>9}{formatter.title[:22]:>24}   95% CI"]
    for row in result.comparison or ():
        value = formatter.format_value(row["fe"])
        interval = formatter.format_interval([row["low"], row["high"]])
        lines.append(f"{row['method']:<22}{row['n_features']:>9g}{value:>24}   {interval}")
    return "\n".join([*lines, *text.format_comparison_notes(result)])
