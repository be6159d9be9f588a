"""The layout and colours shared by all figures."""

from html import escape
from typing import Any

from plotly.graph_objects import Figure

from gafs.exceptions import InvalidInputError

BLUE, ORANGE, GREY, TEXT_COLOR = "#2563a8", "#e4572e", "#98a2ad", "#1f2933"
MAX_BARS = 40


def make_figure(traces: list[dict[str, Any]], height: int = 340, **layout: Any) -> Figure:
    axis = {"automargin": True, "gridcolor": "#e8ebee", "zeroline": False}
    layout_defaults = {
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": TEXT_COLOR},
        "margin": {"l": 10, "r": 16, "t": 30, "b": 10},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "xaxis": axis,
        "yaxis": axis,
        "hovermode": "closest",
        "dragmode": False,
    }
    return Figure(traces, {"template": {"layout": layout_defaults}, "height": height, **layout})


def format_label(value: Any, max_length: int = 26) -> str:
    """Truncate `value` to `max_length` and escape it, because Plotly interprets tags."""
    value = str(value)
    return escape(value if len(value) <= max_length else value[: max_length - 1] + "…", quote=False)


def shorten_labels(values: list[Any], max_length: int = 26) -> list[str]:
    """Elide the middle of long `values`, or their common prefix if labels would collide."""
    names = [*map(str, values)]
    half = max_length // 2
    labels = [n if len(n) <= max_length else f"{n[:half]}…{n[1 - half :]}" for n in names]
    for label in {label for label in labels if labels.count(label) > 1}:
        duplicates = [index for index, other in enumerate(labels) if other == label]
        for index in duplicates:
            name = names[index]
            prefix_length = max(_measure_prefix(name, names[i]) for i in duplicates if i != index)
            labels[index] = f"{name[:8]}…{name[max(prefix_length - 4, 8) :][: max_length - 9]}"
    return [
        escape(f"{label} ({index + 1})" if labels.count(label) > 1 else label, quote=False)
        for index, label in enumerate(labels)
    ]


def _measure_prefix(first: str, second: str) -> int:
    """Return the length of the common prefix of `first` and `second`."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))


def make_labelled_axis(labels: list[Any], max_ticks: int = MAX_BARS) -> dict[str, Any]:
    step = 1 + len(labels) // (max_ticks + 1)
    return {"tickvals": [*range(0, len(labels), step)], "ticktext": shorten_labels(labels[::step])}


def make_bar_chart(labels: list[str], values: list[Any], title: str, **trace: Any) -> Figure:
    """Return a horizontal bar chart, with the first of `labels` at the top."""
    labels, values = labels[:MAX_BARS], values[:MAX_BARS]
    bar = {
        "type": "bar",
        "orientation": "h",
        "x": values,
        "y": list(range(len(labels))),
        "marker": {"color": BLUE},
        "hovertext": [format_label(label, 200) for label in labels],
        "hovertemplate": "%{hovertext}: %{x:.2f}<extra></extra>",
    }
    y_axis = make_labelled_axis(labels)
    y_axis |= {"range": [len(labels) - 0.5, -0.5], "showgrid": False, "ticksuffix": " "}
    return make_figure([bar | trace], 100 + 22 * len(labels), xaxis={"title": title}, yaxis=y_axis)


def require_section(section: Any, name: str) -> Any:
    if not section:
        raise InvalidInputError(f"this result has no {name}")
    return section
