"""report.html: one self-contained file."""

import json
from collections.abc import Iterable, Iterator
from html import escape
from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template
from typing import Any

from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from gafs.report import summary_text as text
from gafs.report.figures import outcomes
from gafs.report.figures.images import find_mask_changes, mask_figure, samples_figure
from gafs.report.figures.outcomes import stability_figure
from gafs.report.figures.search import CURVES, features_figure, front_figure, history_figure
from gafs.report.figures.style import MAX_BARS
from gafs.report.methods_text import format_methods
from gafs.report.search_text import format_search_notes
from gafs.result import Result
from gafs.utils.storage import write_atomically

PREDICTION_CAPTIONS = {
    "confusion": "Confusion matrix",
    "true_and_predicted": "Predicted against true",
    "survival_curves": "Kaplan–Meier curves of the test set, by predicted risk",
    "targets": "Each target, with its 95% confidence interval",
}


def write_report(result: Result, path: str | PathLike[str]) -> None:
    """Write the HTML report of a result.

    Parameters
    ----------
    result : Result
        Any result.
    path : path-like
        The output file. The commands in the report assume that it is in the run directory.

    Examples
    --------
    >>> write_report(Result.load("run"), "run/report.html")  # doctest: +SKIP
    """
    write_atomically(Path(path), render_report(result))


def render_report(result: Result) -> str:
    # Round-trip through JSON, so that the page equals one built from result.json.
    result = Result.from_document(json.loads(result.to_json()))
    page, shape = _PageBuilder(result), text.get_image_shape(result)
    count, warnings = text.format_selected_count(result), text.format_warnings(result)
    selection_notes = text.format_numbering_notes(result) + text.format_start_notes(result)
    selection_figures = page.render_selection_figures()
    front = page.render_figure("front", "Size against validation error", front_figure(result))
    if shape:
        front += page.render_figure("chosen", "The pixels of that size", mask_figure(result))
    parts = {
        "title": escape(f"gafs: {count} of {text.get_data_name(result)}"),
        "warnings": "".join(f'<p class="warning">{escape(line)}</p>' for line in warnings),
        "headline": escape(text.format_headline(result)),
        "estimate": escape(" ".join(text.format_estimate_notes(result))),
        "targets": "".join(f"<p>{escape(line)}</p>" for line in text.format_target_scores(result)),
        "selected": "\n".join(f"<li>{escape(name)}</li>" for name in result.names),
        "selection_notes": escape(" ".join(selection_notes)),
        "selection_figures": selection_figures,
        "substitutes": _render_substitutes(result),
        "front": front,
        "sections": "".join(page.render_sections()),
        "methods": escape(format_methods(result)),
        "search": page.render_search(),
        "settings": _render_list(_list_settings(result)),
    }
    data = {
        "figures": {name: json.loads(figure.to_json()) for name, figure in page.figures.items()},
        "front": result.front,
        "selectedIndex": [point["indices"] for point in result.front].index(result.indices),
        "unit": text.get_feature_noun(result),
        "shape": shape,
        "generations": find_mask_changes(result) if shape else None,
    }
    return Template(_read_asset("page.html")).substitute(
        parts,
        style=_read_asset("page.css"),
        script=_read_asset("page.js"),
        plotly=get_plotlyjs(),
        data=json.dumps(data).replace(
            "<", "\\u003c"
        ),  # escape "<", so a name cannot end the script
    )


class _PageBuilder:
    """Render HTML fragments, and collect the figures that they refer to."""

    def __init__(self, result: Result) -> None:
        self.result = result
        self.figures: dict[str, Figure] = {}

    def render_figure(self, name: str, caption: str, figure: Figure, controls: str = "") -> str:
        self.figures[name] = figure
        buttons = "".join(
            f'<button data-figure="{name}" data-format="{suffix}">Save {suffix.upper()}</button>'
            for suffix in ("png", "svg")
        )
        plot = f'<div id="{name}" class="plot"></div><img class="printed" alt="{escape(caption)}">'
        heading = f"<figcaption>{escape(caption)}</figcaption>"
        return f"<figure>{heading}{plot}{controls}{buttons}</figure>"

    def render_selection_figures(self) -> str:
        result = self.result
        if text.get_image_shape(result):
            return _render_grid(
                self.render_figure("mask", "The selected pixels", mask_figure(result)),
                self.render_figure("samples", "Masked training images", samples_figure(result)),
            )
        if not any(cost is not None for cost in result.removal or ()):
            return ""
        caption = "The validation error that each feature's removal adds"
        if result.n_selected > MAX_BARS:
            caption += f" (the top {MAX_BARS} of {result.n_selected})"
        return self.render_figure("features", caption, features_figure(result))

    def render_sections(self) -> Iterator[str]:
        result = self.result
        if test := result.test:
            caption = next(value for key, value in PREDICTION_CAPTIONS.items() if test.get(key))
            figure = outcomes.predictions_figure(result)
            figures = [self.render_figure("predictions", caption, figure)]
            if "confusion" in test:
                caption, figure = (
                    "Class distribution of each split",
                    outcomes.classes_figure(result),
                )
                figures.append(self.render_figure("classes", caption, figure))
            description = "Predictions of the model trained on the selected subset."
            if test["method"] == "nested":
                description = "Out-of-fold predictions from nested cross-validation."
            yield _render_section("Test predictions", description, *figures)
        if result.comparison:
            notes = text.format_comparison_notes(result)
            description = " ".join(["Each method has the same model, size and test set.", *notes])
            caption = "Test scores, with 95% confidence intervals"
            figure = self.render_figure("comparison", caption, outcomes.comparison_figure(result))
            yield _render_section("Comparison with baselines", description, figure)
        if stability := result.stability:
            count, description = len(stability["frequency"]), text.format_stability_note(result)
            if stability.get("forced"):
                description += " Required features are not counted."
            extent = f"the top {MAX_BARS} of the {count}" if count > MAX_BARS else f"all {count}"
            caption = f"Selection frequency: {extent} that any fold selected"
            plot = count and self.render_figure("stability", caption, stability_figure(result))
            yield _render_section("Stability", description, plot or "")

    def render_search(self) -> str:
        result, description = self.result, " ".join(format_search_notes(self.result))
        if len(result.history) < 2:
            return _render_section("The search", f"{description} It had one generation.")
        figures = [
            self.render_figure(key, f"{name} by generation", history_figure(result, key))
            for key, name in CURVES.items()
        ]
        if text.get_image_shape(result):
            last = len(find_mask_changes(result)) - 1
            slider = (
                '<label><span id="generation-label"></span><input id="generation" type="range" '
                f'autocomplete="off" min="0" max="{last}" value="{last}"></label>'
            )
            caption = "The best mask by generation"
            figures.append(self.render_figure("generations", caption, mask_figure(result), slider))
        description += " Diversity is the fraction of one mask that another lacks."
        return _render_section("The search", description, *figures)


def _read_asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _render_grid(*figures: str) -> str:
    return f'<div class="grid">{"".join(figures)}</div>'


def _render_section(heading: str, description: str, *figures: str) -> str:
    body = f"<p>{escape(description)}</p>{_render_grid(*figures)}"
    return f"<section><h2>{heading}</h2>{body}</section>"


def _render_list(pairs: Iterable[tuple[str, str]]) -> str:
    return f"<dl>{''.join(f'<dt>{escape(k)}</dt><dd>{escape(v)}</dd>' for k, v in pairs)}</dl>"


def _render_substitutes(result: Result) -> str:
    if not (substitutes := text.format_substitutes(result)):
        return ""
    description = "Each selected feature was swapped for similar ones, and the model refitted."
    return f"<p>{description} {text.SUBSTITUTES_HEADING}</p>{_render_list(substitutes.items())}"


def _list_settings(result: Result) -> Iterator[tuple[str, str]]:
    data = result.data or {}
    notes = text.format_for_interface(result, " ".join(data.get("notes", ())))
    settings: dict[str, Any] = {
        "task": data.get("task"),
        "training rows": data.get("training_rows"),
        "notes on the data": notes or None,
        "pressure": result.pressure,
        "metric": result.metric,
        **result.settings,
        "plan": result.plan,
        "generations by stage": {s["name"]: s["generations"] for s in result.stages or ()} or None,
        "origin": result.origin,
        "cross-validated choice": result.rehearsal,
        "masks evaluated": result.evaluations,
        "stopped by": result.stop_reason,
        "seconds": round(result.seconds, 1),
        "seed": result.seed,
        "versions": result.versions,
    }
    for name, value in settings.items():
        if isinstance(value, dict):
            value = ", ".join(f"{key}: {item}" for key, item in value.items()) or None
        if value is not None:
            yield name.replace("_", " "), str(value)[:2_000]
