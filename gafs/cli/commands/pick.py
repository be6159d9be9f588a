"""`gafs pick`."""

from argparse import Namespace

from gafs.cli import run_directory
from gafs.cli.arguments import build_parser
from gafs.cli.commands.run import execute_run
from gafs.exceptions import InvalidInputError
from gafs.result import CHECKPOINT, COMMAND, Result, get_run_directory


def main(args: Namespace) -> None:
    source = get_run_directory(args.run)
    picked = Result.load(source).with_size(args.features)
    if picked.interrupted or not (source / COMMAND).exists():
        raise InvalidInputError(f"{source} is not the directory of a finished run of the command")
    if not (picked.digests or (source / CHECKPOINT).exists()):
        raise InvalidInputError(f"{source} has no {CHECKPOINT}, so its data cannot be verified")
    flags = build_parser().parse_args(["run"])
    vars(flags).update(data=args.data, jobs=args.jobs, json=args.json, started=args.started)
    run_directory.restore_stored_flags(flags, source)
    flags.picked, flags.time_limit = True, None
    with run_directory.open_run_directory(args.out, resume=False) as directory:
        execute_run(flags, directory, source, picked)
