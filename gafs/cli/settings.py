"""Builds a study from the flags of the command."""

import ast
from argparse import Namespace
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from gafs.cli.run_directory import read_stored_flags
from gafs.config import SearchConfig
from gafs.data import Dataset, Reading, load
from gafs.data.split import Split
from gafs.data.tabular.identifiers import Detector, find_identifiers
from gafs.exceptions import InvalidInputError
from gafs.ingestion import Inputs
from gafs.migration.split import migrate_split
from gafs.result import CHECKPOINT, RESULT, SPLIT, Result
from gafs.search.checkpoint import resume_config
from gafs.selector import GeneticSelector
from gafs.utils.checks import find_column_index
from gafs.workflow.integrity import read_split
from gafs.workflow.study import Study, choose_task

SELECTOR_FLAGS = (
    *("pressure", "tolerance", "min_features", "max_features", "scoring", "positive", "cv"),
    *("strategy", "masking", "binarize", "population_size", "generations", "patience"),
)


def build_reading(args: Namespace) -> Reading:
    params = {field.name: getattr(args, field.name, None) for field in fields(Reading)}
    return Reading(**{name: value for name, value in params.items() if value is not None})


def build_study(args: Namespace, directory: Path, source: Path) -> Study:
    """Build the study of a run in `directory`, which continues that in `source` if there is one.

    It also writes the seed and the resolved start to `args`, for a later resume.
    """
    start_run = Path(args.start[0]) if args.start and len(args.start) == 1 else None
    if start_run := start_run if start_run and (start_run / RESULT).exists() else None:
        args.start, args.start_saw_rows = Result.load(start_run).names, True
    config = SearchConfig.from_selector(GeneticSelector(args.evaluator, **_get_search_params(args)))
    config = replace(config, checkpoint=directory / CHECKPOINT)
    config = resume_config(config, source / CHECKPOINT, default_seed=0)
    args.seed = config.random_state

    def load_dataset(detect: Detector) -> Dataset:
        return load(args.data or "mnist-sample", build_reading(args), args.test, detect=detect)

    def load_split(run: Path, rules: dict[str, Any] | None) -> Split | None:
        if (run / SPLIT).exists():
            return read_split(run)
        choose = partial(choose_task, config, task=args.task)
        return migrate_split(rules, load_dataset, choose) if rules else None

    split, inherited = load_split(source, args.split_rules), None
    dataset = load_dataset(split.get_identifiers if split else find_identifiers)
    if start_run:  # reuse its test set, because its subset was selected on its training set
        inherited = load_split(start_run, read_stored_flags(start_run).get("split_rules"))
    config = replace(config, **_get_column_params(args, dataset))
    study = Study(Inputs(dataset, config, {}), args.task, split, inherited)
    study.is_start_fitted = bool(args.start_saw_rows)
    return study


def _get_search_params(args: Namespace) -> dict[str, Any]:
    params = {name: value for name in SELECTOR_FLAGS if (value := getattr(args, name)) is not None}
    if args.features is not None:
        if "min_features" in params or "max_features" in params:
            raise InvalidInputError("--features is exact; drop --min-features and --max-features")
        if args.features < 1:
            raise InvalidInputError(f"--features must be 1 or more, not {args.features}")
        params |= {"min_features": args.features, "max_features": args.features}
    if args.params:
        params["estimator_params"] = _parse_assignments(args.params, "--params")
    if args.search_params:
        params["search_params"] = _parse_assignments(args.search_params, "--search-params")
    return params | {"random_state": args.seed}


def _get_column_params(args: Namespace, dataset: Dataset) -> dict[str, Any]:
    names, params = dataset.names, dict[str, Any]()

    def resolve_feature(column: str, flag: str) -> str:
        # Indices count the columns of the file, as for --target.
        columns = dataset.columns or names
        name = columns[find_column_index(column, columns, flag)]
        if name in (*dataset.targets, dataset.event):
            raise InvalidInputError(f"{flag}: {name!r} is a target, so it cannot also be a feature")
        if name not in names:
            raise InvalidInputError(f"{flag}: column {name!r} is not among the features")
        return name

    for parameter in ("keep", "start"):
        if columns := getattr(args, parameter):
            params[parameter] = [resolve_feature(column, f"--{parameter}") for column in columns]
    if args.feature_groups:
        resolve = partial(resolve_feature, flag="--feature-groups")
        params["feature_groups"] = [[*map(resolve, group)] for group in args.feature_groups]
    if args.feature_costs:
        costs = _parse_assignments(args.feature_costs, "--feature-costs")
        if invalid := [name for name, cost in costs.items() if not isinstance(cost, int | float)]:
            raise InvalidInputError(f"--feature-costs: the cost of {invalid[0]!r} is not a number")
        features = (resolve_feature(column, "--feature-costs") for column in costs)
        params["feature_costs"] = dict(zip(features, costs.values(), strict=True))
    return params


def _parse_assignments(items: list[str], flag: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for item in items:
        name, equals, values[name] = item.rpartition("=")
        if not equals:
            raise InvalidInputError(f"{flag} takes NAME=VALUE, not {item!r}")
        with suppress(ValueError, SyntaxError):  # a non-literal value stays a string
            values[name] = ast.literal_eval(values[name])
    return values
