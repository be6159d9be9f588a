"""The outcome of a run, as plain data. docs/formats.md describes each field."""

import json
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from gafs.exceptions import InvalidInputError
from gafs.migration.result import migrate_result
from gafs.sections import (
    ComparisonRow,
    DataSection,
    OriginSection,
    Point,
    StabilitySection,
    StageRecord,
    TestSection,
)
from gafs.utils.checks import format_list
from gafs.utils.storage import make_corrupt_file_error, read_versioned_json, write_atomically

FORMAT = 3
# The files of a run directory.
RESULT, MODEL, HISTORY, REPORT = "result.json", "model.skops", "history.csv", "report.html"
COMMAND, CHECKPOINT, SPLIT = "command.json", "checkpoint.json", "split.json"


@dataclass(repr=False)
class Result:
    """The outcome of a search, with all that a report shows. Errors are FE, in percent.

    `fitness`, `fe`, `front` and `history` are validation scores that were used for selection, so
    they are optimistically biased. Only `test` and `stability` estimate the error on new rows.
    A point is a dict of `n_selected`, `fs`, `fe`, `indices` and `names`.

    Attributes
    ----------
    pressure : float
        C, also where it was chosen automatically.
    n_features_in : int
        The number of features that were searched.
    n_selected : int
        The size of the selected subset.
    indices : list of int
        The selected columns of the input, counted from 0.
    names : list of str
        Their names.
    fitness, fs, fe : float
        The validation scores of the selected subset.
    price : float or None
        The percentage points of error that one unit of cost must remove.
    evaluations : int
        The number of masks that were scored by real fits, or by the function of `evolve`.
    failures : dict
        The number of failed masks, by reason.
    stop_reason : str
        "generations", "stagnation", "exhausted", "time_limit", "callback" or "interrupted".
    interrupted : bool
        Whether this is the best result so far of an interrupted run.
    seconds : float
        The duration of the search alone.
    seed : int
        The seed that repeats the run.
    front : list of dict
        The Pareto front: the point of the best mask at each non-dominated size.
    history : list of dict
        One record for each generation of the last stage.
    versions : dict
        The versions of gafs, Python and the libraries.
    metric : str
        The name of the metric that defines FE.
    balanced_error : float or None
        The balanced validation error, under class imbalance.
    settings : dict
        The parameters as they were applied.
    rehearsal : dict or None
        With few rows, the ridge and the size, if cross-validation chose many weak features.
    data : dict or None
        A description of the data, with the schema by which new rows are read.
    test : dict or None
        The test error and its confidence interval, from `study` and the command.
    removal : list of float or None
        The drop-column importance of each selected feature of a table.
    stability : dict or None
        The nested estimate, Nogueira's index, and the selection frequency of each feature.
    comparison : list of dict or None
        The test error of each baseline.
    plan : dict or None
        The folds and the budget that the shape of the data determined.
    best_scored : dict or None
        The point with the best validation Fitness, which need not be the selected one.
    start : dict or None
        The point of the parameter `start`.
    substitutes : dict or None
        For each selected feature of a table, the `name` and `added_fe` of its substitutes.
    giveaway : list of str or None
        The columns that almost determine the target: possible target leakage.
    picked : bool
        Whether the size was chosen after the search.
    penalty : float or None
        The regularisation strength that a search of format 2 tuned for a built-in model.
    n_columns : int or None
        The number of input columns, with the excluded ones and without the targets.
    digests : dict or None
        Digests of the columns, the rows, the split and the scorer.
    stages : list of dict or None
        The `name`, `generations`, `offspring_count` and `seconds` of each stage of the search.
    origin : dict or None
        The `stage`, `generation` and `operator` that first made the selected subset.
    model : Predictor or None
        From `study`: the model of the selected features, trained on all rows. It is not saved.

    Examples
    --------
    >>> from gafs import evolve
    >>> result = evolve(lambda mask: 50 * (not mask[2]), n_features=4, random_state=0)
    >>> result.indices, result.support.tolist()
    ([2], [False, False, True, False])
    """

    pressure: float
    n_features_in: int
    n_selected: int
    indices: list[int]
    names: list[str]
    fitness: float
    fs: float
    fe: float
    price: float | None
    evaluations: int
    failures: dict[str, int]
    stop_reason: str
    interrupted: bool
    seconds: float
    seed: int
    front: list[Point]
    history: list[dict[str, Any]]
    versions: dict[str, str]
    metric: str = "error"
    balanced_error: float | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    rehearsal: dict[str, Any] | None = None
    data: DataSection | None = None
    test: TestSection | None = None
    removal: list[float | None] | None = None
    stability: StabilitySection | None = None
    comparison: list[ComparisonRow] | None = None
    plan: dict[str, Any] | None = None
    best_scored: Point | None = None
    start: Point | None = None
    substitutes: dict[str, list[dict[str, Any]]] | None = None
    giveaway: list[str] | None = None
    picked: bool = False
    penalty: float | None = None
    n_columns: int | None = None
    digests: dict[str, str] | None = None
    stages: list[StageRecord] | None = None
    origin: OriginSection | None = None

    def __post_init__(self) -> None:
        self.model: Any = None  # not stored in result.json; see `gafs.load_model`

    @property
    def support(self) -> np.ndarray:
        """A mask over the input's columns, without the targets: true for each selected one."""
        return np.isin(np.arange(self.n_columns or self.n_features_in), self.indices)

    def renumber(self, new_indices: Any, column_count: int | None) -> Result:
        """Return a copy with each index `i` replaced by `new_indices[i]`, unless that is None."""

        def renumber_point(point: Any) -> Any:
            if not (new_indices and point and point["indices"]):
                return point
            return point | {"indices": [new_indices[index] for index in point["indices"]]}

        return replace(
            self,
            n_columns=column_count,
            indices=renumber_point({"indices": self.indices})["indices"],
            front=[*map(renumber_point, self.front)],
            history=[*map(renumber_point, self.history)],
            best_scored=renumber_point(self.best_scored),
            start=renumber_point(self.start),
        )

    def with_size(self, size: int) -> Result:
        """Return a copy that selects the point of `front` with `size` features, with no estimate.

        Parameters
        ----------
        size : int
            The `n_selected` of a point of `front`.

        Returns
        -------
        Result
        """
        points = {point["n_selected"]: point for point in self.front}
        if size not in points:
            sizes = format_list(sorted(points))
            raise InvalidInputError(f"the front has no mask of {size} features; it has {sizes}")
        point = points[size]
        fitness = self.pressure * point["fs"] + (1 - self.pressure) * point["fe"]
        stale = (
            "origin",
            "test",
            "removal",
            "substitutes",
            "stability",
            "comparison",
            "balanced_error",
        )
        changes: dict[str, Any] = {**point, **dict.fromkeys(stale)}
        return replace(self, **changes, fitness=fitness, picked=True)

    def to_json(self) -> str:
        """Return the text of result.json, with one line for each field."""
        document = {"format": FORMAT} | {f.name: getattr(self, f.name) for f in fields(self)}
        # JSON has no NaN, so undefined values are serialized as null.
        document = json.loads(json.dumps(document), parse_constant=lambda _: None)
        lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in document.items())
        return "{\n" + ",\n".join(lines) + "\n}\n"

    def save(self, path: str | PathLike[str]) -> None:
        """Write the result as JSON.

        Parameters
        ----------
        path : path
            The file to write.
        """
        write_atomically(Path(path), self.to_json())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Result:
        """Read a result of any released format.

        Parameters
        ----------
        path : path
            A result.json, or its run directory.

        Returns
        -------
        Result
        """
        file = Path(path) / RESULT if Path(path).is_dir() else Path(path)
        if not file.exists():
            raise InvalidInputError(f"there is no result at {file}")
        try:
            return cls.from_document(migrate_result(read_versioned_json(file, FORMAT)))
        except (KeyError, TypeError) as error:
            raise make_corrupt_file_error(file, error) from None

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Result:
        """Build a result from the content of result.json. A missing field gets its default."""
        return cls(**{f.name: document[f.name] for f in fields(cls) if f.name in document})

    def __repr__(self) -> str:
        kept = f"{self.n_selected} of {self.n_features_in} features"
        return f"<Result: {kept}, Fitness {self.fitness:.3f}>"


def get_run_directory(path: str | PathLike[str]) -> Path:
    """Return the run directory, given itself or a file in it."""
    return Path(path) if Path(path).is_dir() else Path(path).parent


class SearchInterrupted(KeyboardInterrupt):
    """A KeyboardInterrupt with the best `result` so far, or None if no mask was scored."""

    def __init__(self, result: Result | None = None) -> None:
        super().__init__()
        self.result = result and replace(result, interrupted=True)
