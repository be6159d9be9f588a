"""Figures of a mask over images."""

from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from gafs.report.figures.style import ORANGE, make_figure, require_section
from gafs.result import Result

MAX_SLIDER_STEPS = 40


def mask_figure(result: Result) -> Figure:
    """Plot the selected pixels over the mean image.

    Parameters
    ----------
    result : Result
        From `study` or the command, on images.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> figure = mask_figure(Result.load("run"))  # doctest: +SKIP
    """
    return _overlay_masks(result, [result.indices])


def generations_figure(result: Result) -> Figure:
    """Plot the best mask of each generation in which it changed, with a slider.

    Parameters
    ----------
    result : Result
        From `study` or the command, on images.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> figure = generations_figure(Result.load("run"))  # doctest: +SKIP
    """
    changes = require_section(find_mask_changes(result), "history")
    steps = []
    for record in changes:
        update = {"visible": [True, *(other is record for other in changes)]}
        steps.append({"label": str(record["generation"]), "method": "restyle", "args": [update]})
    slider = {"steps": steps, "active": len(steps) - 1, "currentvalue": {"prefix": "Generation "}}
    return _overlay_masks(result, [record["indices"] for record in changes], sliders=[slider])


def find_mask_changes(result: Result) -> list[dict[str, Any]]:
    """Return the records in which the best mask changed, subsampled to MAX_SLIDER_STEPS."""
    changes = [record for record in result.history if record["indices"]]
    return changes[:: -1 - len(changes) // MAX_SLIDER_STEPS][::-1]


def samples_figure(result: Result) -> Figure:
    """Plot training images, each above its masked version.

    Parameters
    ----------
    result : Result
        From `study` or the command, on images.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> figure = samples_figure(Result.load("run"))  # doctest: +SKIP
    """
    images = np.array([*map(_convert_to_rgb, _get_image_data(result)["sample_images"])])
    masked = np.where(result.support.reshape(*images.shape[1:3], 1), images, [120, 150, 185])
    # Arrange the pairs in four columns, with white margins and white padding cells.
    margins = [(0, -len(images) % 4), (2, 2), (1, 1), (0, 0)]
    pairs = np.pad(np.concatenate([images, masked], axis=1), margins, constant_values=255)
    grid = np.vstack([np.hstack(list(row)) for row in np.split(pairs, len(pairs) // 4)])
    return _make_image_figure([{"type": "image", "z": grid.astype(np.uint8), "hoverinfo": "skip"}])


def _overlay_masks(result: Result, masks: list[list[int]], **layout: Any) -> Figure:
    mean = _convert_to_rgb(_get_image_data(result)["mean_image"])
    height, width = mean.shape[:2]
    pixel_indices = np.arange(height * width).reshape(height, width)
    overlays = [
        {
            "type": "heatmap",
            "z": np.where(np.isin(pixel_indices, mask), 1, np.nan).tolist(),
            "colorscale": [[0, ORANGE], [1, ORANGE]],
            "showscale": False,
            "hoverongaps": False,
            "hovertemplate": "row %{y}, column %{x}<extra></extra>",
            "visible": index == len(masks) - 1,
        }
        for index, mask in enumerate(masks)
    ]
    grey = {"type": "heatmap", "z": mean.mean(axis=2).round().tolist(), "colorscale": "gray"}
    grey |= {"showscale": False, "hoverinfo": "skip"}
    return _make_image_figure([grey, *overlays], **layout)


def _get_image_data(result: Result) -> dict[str, Any]:
    require_section(result.data and result.data.get("mean_image"), "images")
    return require_section(result.data, "images")


def _convert_to_rgb(image: list[Any]) -> np.ndarray:
    pixels = np.atleast_3d(image)
    return pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1].repeat(3, axis=2)


def _make_image_figure(traces: list[dict[str, Any]], **layout: Any) -> Figure:
    x_axis = {"visible": False, "constrain": "domain"}
    y_axis = x_axis | {"autorange": "reversed", "scaleanchor": "x"}
    return make_figure(traces, 380, xaxis=x_axis, yaxis=y_axis, **layout)
