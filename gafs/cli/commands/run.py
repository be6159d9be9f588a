"""`gafs run` and `gafs compare`."""

import sys
import warnings
from argparse import Namespace
from contextlib import ExitStack, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from gafs.cli import run_directory
from gafs.cli.backend import open_pool, prestart_backend
from gafs.cli.progress import print_status, show_progress
from gafs.cli.settings import build_study
from gafs.cli.summary import format_data_summary, format_result_summary
from gafs.data.writing import to_csv
from gafs.exceptions import InvalidInputError
from gafs.models.serialization import import_skops, serialize_model
from gafs.parallel.thread_limits import emit_warnings
from gafs.report import render_report
from gafs.result import CHECKPOINT, COMMAND, HISTORY, MODEL, REPORT, RESULT, SPLIT, Result
from gafs.utils.clock import Deadline
from gafs.utils.storage import write_all_atomically
from gafs.utils.text import escape_control_characters
from gafs.workflow.integrity import compute_result_digest, serialize_split, verify_run
from gafs.workflow.study import Study


def main(args: Namespace) -> None:
    with run_directory.open_run_directory(args.out, args.resume) as directory:
        if args.resume:
            run_directory.restore_stored_flags(args, directory)
            has_checkpoint = (directory / CHECKPOINT).exists()
            if args.data is None and not (has_checkpoint or (directory / COMMAND).exists()):
                raise InvalidInputError(
                    f"{directory} holds no {COMMAND} to resume; repeat the original command"
                )
            if not (args.picked or has_checkpoint):
                print_status(f"{directory} holds no checkpoint, so the search starts afresh.")
        args.compare = args.compare or args.command == "compare" or None
        execute_run(args, directory, directory, Result.load(directory) if args.picked else None)


def execute_run(args: Namespace, directory: Path, source: Path, picked: Result | None) -> None:
    """Validate the input, run the study, and write the run directory."""
    Deadline.from_time_limit(args.time_limit)  # validates the limit
    deadline = Deadline(args.started + args.time_limit) if args.time_limit else Deadline()
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(sys.stderr))
        if args.resume or picked:  # the stored flags were not available at start-up
            stack.enter_context(prestart_backend(args))
        study = build_study(args, directory, source)
        stored_result = Result.load(source) if (source / RESULT).exists() else None
        verify_run(source, result=stored_result, problem=study.problem, input_digests=study.digests)
        if args.assess or study.method == "nested":
            study.add_outer_folds()
        pool = stack.enter_context(open_pool(args, study.problem))
        _write_resume_files(args, study, directory, source, picked)
        print_status(format_data_summary(study, task_given=bool(args.task or args.evaluator)))
        callbacks = [stack.enter_context(show_progress(study.problem.engine_config.generations))]
        options = bool(args.assess), bool(args.compare)

        def report_stage(stage: str) -> None:
            print_status(stage)
            pool.add_idle_callback(import_skops)

        result = None
        try:
            result = study.run(pool, deadline, *options, callbacks, report_stage, picked)
            _write_outputs(result, directory)
        except KeyboardInterrupt as interrupt:
            best = getattr(interrupt, "result", result)
            _save_partial_result(best and replace(best, interrupted=True), args, directory)
            raise
    emit_warnings(study.fit_warnings)
    summary = escape_control_characters(format_result_summary(result, directory))
    print(summary, file=sys.stderr if args.json else sys.stdout)
    if args.json:
        print(result.to_json(), end="")


def _write_resume_files(
    args: Namespace, study: Study, directory: Path, source: Path, picked: Result | None
) -> None:
    """Write all that `--resume` needs. The command comes last, so that it marks a complete set."""
    contents: dict[Path, str | bytes] = {}
    if picked and source != directory:  # copy the checkpoints, so the outer folds are not rerun
        contents = {directory / p.name: p.read_bytes() for p in source.glob("checkpoint*.json")}
        contents[directory / RESULT] = replace(picked, interrupted=True).to_json()
    contents[directory / SPLIT] = serialize_split(study.split, study.digests)
    write_all_atomically(contents | {directory / COMMAND: run_directory.serialize_command(args)})


def _predict_probe(result: Result) -> list[Any] | None:
    """Return the model's predictions for synthetic rows, or None if it cannot repeat any."""
    try:
        with warnings.catch_warnings(action="ignore"):  # the probe rows are out of distribution
            first, second = (result.model.predict_probe_rows() for _ in range(2))
    except Exception as error:  # a user's model may reject the probe rows
        print_status(f"The model rejects synthetic rows, so loading cannot check it: {error}")
        return None
    return first if repr(first) == repr(second) else None


def _save_partial_result(result: Result | None, args: Namespace, directory: Path) -> None:
    is_finished = (directory / RESULT).exists() and not Result.load(directory).interrupted
    if result is None:
        print_status("No mask had been scored yet.")
    elif is_finished:
        print_status(f"{directory / RESULT} still holds the last finished result.")
    else:
        write_all_atomically(_serialize_result(result, directory))
        print_status(f"The best so far keeps {result.n_selected}; it is in {directory / RESULT}.")
    if result and args.json:
        print(result.to_json(), end="", file=sys.__stdout__)
    print_status(f"To resume: {run_directory.format_resume_command(args, directory)}")


def _write_outputs(result: Result, directory: Path) -> None:
    contents = _serialize_result(result, directory) | {directory / REPORT: render_report(result)}
    try:
        metadata: dict[str, Any] = {"result_digest": compute_result_digest(result)}
        metadata["probe_predictions"] = _predict_probe(result)
        contents[directory / MODEL] = serialize_model(result.model.estimator, metadata)
    except Exception as error:  # any error of a user's model; the selection is still valid
        print_status(f"The model could not be saved, so `apply --predict` will not work: {error}")
    write_all_atomically(contents)
    if directory / MODEL not in contents:  # delete a stale model, which may have other features
        (directory / MODEL).unlink(missing_ok=True)


def _serialize_result(result: Result, directory: Path) -> dict[Path, str | bytes]:
    history = pd.DataFrame(result.history).drop(columns="indices", errors="ignore")
    return {directory / RESULT: result.to_json(), directory / HISTORY: to_csv(history)}
