"""Figures of the validation scores used for selection."""

from plotly.graph_objects import Figure

from gafs.report import summary_text
from gafs.report.figures import style
from gafs.report.figures.style import BLUE, GREY, ORANGE
from gafs.report.metric_formatting import MetricFormatter
from gafs.result import Result

CURVES = {"fitness": "Fitness", "fs": "FS", "fe": "FE", "diversity": "Diversity"}
MAX_POINTS = 2_000


def front_figure(result: Result) -> Figure:
    """Plot the Pareto front of size against validation error, marking the selected subset.

    Parameters
    ----------
    result : Result
        Any result.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> from gafs import evolve
    >>> result = evolve(lambda mask: 100 / mask.sum(), 5, generations=1, random_state=0)
    >>> figure = front_figure(result)
    """
    sizes = [point["n_selected"] for point in result.front]
    unit = summary_text.get_feature_noun(result)
    front = {
        "name": "Pareto front",
        "x": sizes,
        "y": [point["fe"] for point in result.front],
        "mode": "lines+markers",
        "marker": {"color": BLUE, "size": 9},
        "hovertemplate": f"%{{x}} {unit}s, validation error %{{y:.2f}}<extra></extra>",
    }
    star = {"mode": "markers", "marker": {"color": ORANGE, "size": 18, "symbol": "star"}}
    selected = {"name": "Selected subset", "x": [result.n_selected], "y": [result.fe]} | star
    selected["hoverinfo"] = "skip"
    axis = {"title": f"{unit.capitalize()}s selected", "dtick": max(1, max(sizes) // 8)}
    if max(sizes) > max(20, 8 * min(sizes)):
        ticks = [step * 10**power for power in range(7) for step in (1, 2, 5)]
        axis = {"title": axis["title"], "type": "log", "tickvals": ticks}
    metric = style.format_label(MetricFormatter.from_result(result).title, 30)
    y_axis = {"title": f"Validation error (by {metric}), %", "rangemode": "tozero"}
    return style.make_figure([front, selected], 380, xaxis=axis, yaxis=y_axis)


def features_figure(result: Result) -> Figure:
    """Plot the increase in validation error when each selected feature is removed.

    Parameters
    ----------
    result : Result
        From `study` or the command, on a table.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> figure = features_figure(Result.load("run"))  # doctest: +SKIP
    """
    pairs = zip(style.require_section(result.removal, "removal costs"), result.names, strict=True)
    ranked = sorted((pair for pair in pairs if pair[0] is not None), reverse=True)
    names, costs = [name for _, name in ranked], [cost for cost, _ in ranked]
    return style.make_bar_chart(names, costs, "Points of error added")


def history_figure(result: Result, curve: str = "fitness") -> Figure:
    """Plot one statistic of the population by generation.

    Parameters
    ----------
    result : Result
        Any result.
    curve : {"fitness", "fs", "fe", "diversity"}, default="fitness"
        The statistic to plot.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> from gafs import evolve
    >>> result = evolve(lambda mask: 100 / mask.sum(), 5, generations=1, random_state=0)
    >>> figure = history_figure(result)
    """
    history = result.history[:: 1 + len(result.history) // MAX_POINTS]
    lines = {f"best_{curve}": ("Best mask", BLUE), f"mean_{curve}": ("Mean", GREY)}
    traces = [
        {
            "name": name,
            "x": [record["generation"] for record in history],
            "y": [record[key] for record in history],
            "mode": "lines+markers" if len(history) < 30 else "lines",
            "line": {"color": colour},
        }
        for key, (name, colour) in ({curve: ("", BLUE)} if curve == "diversity" else lines).items()
    ]
    x_axis = {"title": "Generation", "dtick": max(1, len(result.history) // 6)}
    y_axis = {"title": CURVES[curve], "range": [0, 1] if curve == "diversity" else None}
    return style.make_figure(traces, 250, xaxis=x_axis, yaxis=y_axis)
