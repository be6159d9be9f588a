"""Progress on stderr: a bar on a terminal, and a few plain lines elsewhere."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from gafs.search.progress import Callback, Record
from gafs.utils.text import escape_control_characters


def print_status(text: str) -> None:
    tqdm.write(escape_control_characters(text), file=sys.stderr)


@contextmanager
def show_progress(generations: int) -> Iterator[Callback]:
    """Yield a callback that reports each generation."""

    def report_generation(record: Record) -> None:
        status = f"{record['n_selected']:,} selected, Fitness {record['best_fitness']:.2f}"
        if not bar.disable:
            bar.n = record["generation"] + 1
            bar.set_postfix_str(status)
        elif record["generation"].bit_count() <= 1:
            evaluated = f"{record['evaluations']:,} subsets evaluated"
            print_status(f"Generation {record['generation']}: {status}, {evaluated}")

    bar_format = "Searching {bar} {n_fmt}/{total_fmt} [{elapsed}{postfix}]"
    with tqdm(total=generations + 1, bar_format=bar_format, disable=None, leave=False) as bar:
        yield report_generation
