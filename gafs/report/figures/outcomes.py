"""Figures of the data and the test set."""

from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from gafs.report.figures import style
from gafs.report.metric_formatting import MetricFormatter
from gafs.result import Result

MAX_TICKS = 15


def predictions_figure(result: Result) -> Figure:
    """Plot the predictions on the test set.

    By task, the figure is a confusion matrix, a scatter plot of predicted against true values,
    each target's score, or Kaplan–Meier curves by predicted risk.

    Parameters
    ----------
    result : Result
        From `study` or the command.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> figure = predictions_figure(Result.load("run"))  # doctest: +SKIP
    """
    test = style.require_section(result.test, "test rows")
    if test.get("targets"):
        formatter = MetricFormatter.from_metric_name(result.metric)
        rows = [(target["name"], target["fe"], *target["interval"]) for target in test["targets"]]
        return _plot_intervals(rows, formatter, [style.BLUE] * len(rows))
    if "survival_curves" in test:
        time_name = style.require_section(result.data, "data")["schema"]["target"]
        return _plot_survival_curves(test["survival_curves"], time_name)
    if "confusion" in test:
        classes = style.require_section(result.data, "data")["classes"]
        return _plot_confusion_matrix(test["confusion"], classes)
    true, predicted = zip(*test["true_and_predicted"], strict=True)
    bounds = [min(true), max(true)]
    marker = {"color": style.BLUE, "opacity": 0.5}
    points = {"x": true, "y": predicted, "mode": "markers", "marker": marker, "name": ""}
    line_style = {"mode": "lines", "line": {"color": style.GREY}, "hoverinfo": "skip"}
    diagonal = {"x": bounds, "y": bounds} | line_style
    axes = {"xaxis": {"title": "True"}, "yaxis": {"title": "Predicted"}}
    return style.make_figure([diagonal, points], 380, showlegend=False, **axes)


def _plot_confusion_matrix(cells: list[list[int]], classes: list[Any]) -> Figure:
    """Plot `cells`, with a separate colour scale so that the diagonal does not hide errors."""
    counts, is_diagonal = np.zeros((len(classes), len(classes))), np.eye(len(classes), dtype=bool)
    for true_class, predicted_class, count in cells:
        counts[true_class, predicted_class] = count
    layers = [
        {
            "type": "heatmap",
            "z": np.where(is_shown, counts, np.nan).tolist(),
            "text": np.where(is_shown, counts.astype(int).astype(str), "").tolist(),
            "zmin": 0,
            "zmax": max(counts[is_shown].max(initial=0), 1),
            "colorscale": [[0, "#ffffff"], [1, colour]],
            "showscale": False,
            "hoverongaps": False,
            "textfont": {"color": style.TEXT_COLOR},
            "texttemplate": "%{text}" if len(classes) <= MAX_TICKS else "",
            "hovertemplate": "true %{y}, predicted %{x}: %{z} rows<extra></extra>",
        }
        for is_shown, colour in [(~is_diagonal, "#f08a6c"), (is_diagonal, "#b5cfec")]
    ]
    axis = style.make_labelled_axis(classes, MAX_TICKS) | {"showgrid": False}
    true_axis = axis | {"title": "True", "autorange": "reversed"}
    return style.make_figure(layers, 380, xaxis=axis | {"title": "Predicted"}, yaxis=true_axis)


def _plot_survival_curves(curves: list[dict[str, Any]], time: str | None) -> Figure:
    traces = [
        {
            "name": f"Risk in the {curve['risk']} ({curve['rows']:,} rows)",
            "x": curve["times"],
            "y": curve["surviving"],
            "mode": "lines",
            "line": {"shape": "hv", "color": colour},
        }
        for curve, colour in zip(curves, (style.BLUE, style.GREY, style.ORANGE), strict=False)
    ]
    y_axis = {"title": "Survival probability", "range": [0, 1.02]}
    x_axis = {"title": style.format_label(time or "Time")}
    return style.make_figure(traces, 380, xaxis=x_axis, yaxis=y_axis)


def _plot_intervals(
    rows: list[tuple[Any, ...]], formatter: MetricFormatter, colours: list[str]
) -> Figure:
    """Plot a bar for each (name, FE, low, high) in `rows`, on the metric's own scale."""
    values = [formatter.convert_fe(fe) for _, fe, _, _ in rows]
    intervals = [[fe if end is None else end for end in interval] for _, fe, *interval in rows]
    bounds = np.sort([[*map(formatter.convert_fe, interval)] for interval in intervals])
    errors = {"array": bounds[:, 1] - values, "arrayminus": values - bounds[:, 0], "thickness": 1}
    unit = ", %" if formatter.format_value(0).endswith("%") else ""
    title = style.format_label(formatter.label[:1].upper() + formatter.label[1:], 40) + unit
    names = [row[0] for row in rows]
    return style.make_bar_chart(names, values, title, error_x=errors, marker={"color": colours})


def classes_figure(result: Result) -> Figure:
    """Plot the class distribution of each split.

    Parameters
    ----------
    result : Result
        From `study` or the command, for classification.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> figure = classes_figure(Result.load("run"))  # doctest: +SKIP
    """
    data = style.require_section(result.data, "data")
    colours = {"training": style.BLUE, "validation": style.GREY, "test": style.ORANGE}
    traces = [
        {
            "type": "bar",
            "name": split.capitalize(),
            "y": counts,
            "marker": {"color": colours[split]},
            "hovertext": [*map(style.format_label, data["classes"])],
            "hovertemplate": "%{hovertext}: %{y} rows<extra></extra>",
        }
        for split, counts in style.require_section(data.get("class_counts"), "classes").items()
    ]
    axis = style.make_labelled_axis(data["classes"], MAX_TICKS) | {"title": "Class"}
    return style.make_figure(traces, 380, xaxis=axis, yaxis={"title": "Rows"})


def comparison_figure(result: Result) -> Figure:
    """Plot the test score of gafs and of each baseline, with 95% confidence intervals.

    Parameters
    ----------
    result : Result
        From `study(compare=True)` or `gafs compare`.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> figure = comparison_figure(Result.load("run"))  # doctest: +SKIP
    """
    comparison = style.require_section(result.comparison, "comparison")
    rows = [row for row in comparison if row["fe"] is not None]
    colours = [style.ORANGE if row["method"] == "gafs" else style.GREY for row in rows]
    scores = [(row["method"], row["fe"], row["low"], row["high"]) for row in rows]
    return _plot_intervals(scores, MetricFormatter.from_result(result), colours)


def stability_figure(result: Result) -> Figure:
    """Plot each feature's selection frequency across the outer folds.

    Parameters
    ----------
    result : Result
        From a run with `assess=True`, or on a small table.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> figure = stability_figure(Result.load("run"))  # doctest: +SKIP
    """
    frequency = style.require_section(result.stability, "stability")["frequency"]
    selected = set(result.names)
    names = sorted(frequency, key=lambda name: (-frequency[name], name not in selected))
    colours = {"color": [style.ORANGE if name in selected else style.GREY for name in names]}
    title = "Selection frequency, % (orange: selected)"
    percentages = [100 * frequency[name] for name in names]
    return style.make_bar_chart(names, percentages, title, marker=colours)
