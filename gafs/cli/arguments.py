"""The command's flags. This module has no slow imports, so that `--help` is fast.

An omitted flag is None, so that `--resume` can restore it from the stored command.
"""

import argparse
import csv
from typing import Any, NoReturn

from gafs.utils.text import escape_control_characters
from gafs.version import __version__


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(suggest_on_error=True, **settings)

    def error(self, message: str) -> NoReturn:
        message = escape_control_characters(message)
        self.exit(2, f"gafs: error: {message} (see {self.prog} --help)\n")


def _split_commas(text: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([text]))]


class _ColumnsAction(argparse.Action):
    """Parse `--flag a b`, `--flag a,b` and `--flag a --flag b` to the same list."""

    def __call__(self, parser: Any, args: Any, values: Any, option_string: Any = None) -> None:
        cells = [cell for value in values for cell in _split_commas(value)]
        setattr(args, self.dest, (getattr(args, self.dest) or []) + cells)


def _parse_pressure(text: str) -> float | str:
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not auto, or a number from 0 to 1") from None


def _parse_delimiter(text: str) -> str:
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(character) != 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not one character, tab or space")
    return character


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="gafs", description="Select features with a genetic algorithm.")
    parser.add_argument("--version", action="version", version=f"gafs {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def add_command(name: str, module: str, text: str) -> argparse.ArgumentParser:
        description = f"{text[0].upper()}{text[1:]}."
        subparser = commands.add_parser(name, help=text, description=description)
        subparser.set_defaults(module=module)
        return subparser

    _add_run_flags(add_command("run", "run", "select features, and estimate their error"))
    _add_apply_flags(
        add_command("apply", "apply", "reduce new rows to a run's features, or predict them")
    )
    _add_run_flags(add_command("compare", "run", "run, then compare with baseline selectors"))
    _add_pick_flags(add_command("pick", "pick", "create a run from a size on the Pareto front"))
    report = add_command("report", "report", "rebuild a run's report.html from its result.json")
    report.add_argument("run", metavar="RUN", help="a run directory, or its result.json")
    return parser


# fmt: off
def _add_run_flags(parser: argparse.ArgumentParser) -> None:
    switch: dict[str, Any] = {"action": "store_true", "default": None}
    columns: dict[str, Any] = {"action": _ColumnsAction, "nargs": "+", "metavar": "COLUMN"}
    # Fields of command.json that are not flags.
    parser.set_defaults(compare=None, picked=None, start_saw_rows=None, split_rules=None)
    add = parser.add_argument
    add("data", nargs="?", metavar="DATA",
        help="a file, directory or dataset name (default: the bundled MNIST sample)")
    add("--tolerance", type=float, metavar="T", help="points of error to trade for fewer "
        "features (default: an automatic price per feature)")
    add("--pressure", type=_parse_pressure, metavar="C",
        help="0 to 1: the weight of subset size against error (default: auto)")
    add("--features", type=int, metavar="K", help="select exactly K features")
    add("--min-features", type=int, metavar="K", help="select at least K")
    add("--max-features", type=int, metavar="K", help="select at most K")
    add("--assess", **switch, help="add nested cross-validation and selection stability")
    add("--seed", type=int, metavar="N", help="default: 0")
    add("--out", metavar="DIR", help="the run directory (default: a new one in gafs-runs/)")
    add("--json", **switch, help="print result.json, and nothing else, on stdout")

    add = parser.add_argument_group("the data (columns by name, or position from 0)").add_argument
    add("--target", action="append", metavar="COLUMN",
        help="what to predict; for several, repeat it or give FIRST..LAST")
    add("--event", metavar="COLUMN", help="survival: the event indicator, 0 if censored")
    add("--labels", metavar="FILE", help="a separate file of targets")
    add("--task", choices=["classification", "regression"], help="default: from the target")
    add("--test", metavar="FILE", help="the held-out test set (default: a quarter of the data)")
    add("--groups", metavar="COLUMN",
        help="keep each group on one side of every split (default: detected)")
    add("--no-groups", **switch, help="do not detect subjects or near-duplicate rows")
    add("--time", metavar="COLUMN", help="split by time: train on earlier rows")
    add("--weights", metavar="COLUMN", help="sample weights")
    add("--keep", **columns, help="always select these, even if they look like ids")
    add("--include", **columns, help="allow these, even if they look like ids or dates")
    add("--start", **columns, help="warm-start from these, or from a run's subset")
    add("--drop", **columns, help="exclude these")
    add("--categorical", **columns, help="read these as categories")
    add("--feature-groups", action="extend", nargs="+", type=_split_commas, metavar="A,B",
        help="columns that are selected together")
    add("--feature-costs", action=_ColumnsAction, nargs="+", metavar="COLUMN=COST",
        help="the others cost 1")
    add("--image-size", type=int, metavar="N", help="resize a directory's images to N by N")
    _add_reading_flags(parser)

    add = parser.add_argument_group("the search").add_argument
    add("--evaluator", metavar="NAME",
        help="mlp (default), boosting, linear, sigmoid, deep, perceptron, lenet, "
        "or package.module:name")
    add("--params", action="extend", nargs="+", metavar="NAME=VALUE", help="the model's parameters")
    add("--search-params", action="extend", nargs="+", metavar="NAME=VALUE",
        help="the model's parameters for candidates only, such as epochs=1")
    add("--scoring", metavar="NAME", help="a scikit-learn scorer, such as roc_auc")
    add("--positive", metavar="LABEL", help="the positive class (default: 1, or the minority)")
    add("--cv", type=int, metavar="N", help="cross-validation folds (default: by the data shape)")
    add("--strategy", choices=["guided", "classic"], help="default: guided")
    add("--masking", choices=["drop", "zero"], help="remove unselected inputs, or set them to 0")
    add("--binarize", **switch, help="threshold pixels to black and white")
    add("--population-size", type=int, metavar="N", help="masks in each generation")
    add("--generations", type=int, metavar="N", help="generations after the first")
    add("--patience", type=int, metavar="N", help="stop after N generations of stagnation")

    add = parser.add_argument_group("long runs").add_argument
    add("--time-limit", type=float, metavar="S", help="seconds for the whole run")
    add("--jobs", type=int, metavar="N", help="processes (default: all cores; 1 for a huge table)")
    add("--scheduler", metavar="ADDRESS", help="evaluate on this Dask cluster")
    add("--resume", **switch, help="resume the run in --out")


def _add_pick_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help="a run directory")
    add("data", nargs="?", metavar="DATA", help="the run's data, if it has moved")
    add("--features", type=int, required=True, metavar="K", help="a size on the Pareto front")
    add("--out", metavar="DIR", help="the output directory (default: new, in gafs-runs/)")
    add("--jobs", type=int, metavar="N", help="processes (default: all cores; 1 for a huge table)")
    add("--json", action="store_true", help="print result.json, and nothing else, on stdout")


def _add_apply_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help="a run directory")
    add("data", metavar="DATA", help="new rows, an image, or a directory of images")
    add("--features", type=int, metavar="K", help="use the Pareto front's subset of K features")
    add("--predict", action="store_true", help="output predictions and their probabilities")
    add("--top", type=int, metavar="N", help="predict the N most probable classes")
    add("--trust", nargs="+", default=[], metavar="TYPE", help="let the model file use these types")
    add("--out", metavar="FILE", help="a new .csv, .tsv or .parquet (default: stdout)")
    _add_reading_flags(parser)


def _add_reading_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("for a file that is ambiguous").add_argument
    add("--transpose", action="store_true", default=None, help="its rows are features")
    add("--header", action=argparse.BooleanOptionalAction, help="whether there is a header row")
    add("--delimiter", type=_parse_delimiter, metavar="CHAR", help="a character, tab or space")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--encoding", metavar="NAME", help="default: UTF-8")
    add("--sheet", metavar="NAME", help="a workbook's sheet")
# fmt: on
