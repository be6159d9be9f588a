"""The types of the sections of a Result. docs/formats.md describes each key.

A key of a type with `total=False` may be absent: for another task, or in an older format.
"""

from typing import Any, NotRequired, TypedDict


class Point(TypedDict):
    n_selected: int
    fs: float
    fe: float
    indices: list[int]
    names: list[str]
    test_fe: NotRequired[float | None]


class TestSection(TypedDict, total=False):
    method: str
    rows: int
    groups: int | None
    n_selected: list[int]
    fe: float
    interval: list[float]
    scale: list[float] | None
    fe_all_features: float
    added_interval: list[float]
    all_features_failure: str | None
    fe_constant: float
    found: bool
    balanced_error: float | None
    targets: list[dict[str, Any]]
    confusion: list[list[int]]
    typical_miss: float
    true_and_predicted: list[list[float]]
    survival_curves: list[dict[str, Any]]


class DataSection(TypedDict, total=False):
    name: str | None
    task: str
    training_rows: int
    notes: list[str]
    grouped_by: str | None
    positions: list[int] | None
    schema: dict[str, Any]
    classes: list[Any]
    class_counts: dict[str, list[int]]
    targets: list[str]
    events: dict[str, int]
    mean_image: list[Any]
    sample_images: list[Any]


class StabilitySection(TypedDict):
    fe: float
    interval: list[float]
    n_selected: list[int]
    index: float
    frequency: dict[str, float]
    forced: NotRequired[list[str]]


class ComparisonRow(TypedDict):
    method: str
    n_features: float
    n_measured: float
    fe: float
    low: float
    high: float
    note: str


class StageRecord(TypedDict):
    name: str
    generations: int
    offspring_count: int
    seconds: float


class OriginSection(TypedDict):
    stage: str
    generation: int
    operator: str
