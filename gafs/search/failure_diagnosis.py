"""Finds a column that always makes the estimator fail, or that it requires."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse

from gafs.constraints import Constraints, Mask
from gafs.evaluation.evaluator import Evaluator
from gafs.evaluation.samples.validated_data import ValidatedData
from gafs.parallel.pool import Failure, Pool
from gafs.utils.frames import take_submatrix

MAX_SINGLE_PROBES = 8  # columns to try alone, if no mask has succeeded


def find_suspect_features(rows: ValidatedData) -> Mask:
    """Return a mask of the features with text or missing values, which many estimators reject."""
    X, is_suspect = rows.matrix, np.isin(np.arange(rows.n_features), rows.categorical)
    if sparse.issparse(X):
        is_suspect[(X := X.tocoo()).col[np.isnan(X.data)]] = True
    elif X.dtype.kind == "f" and np.isnan(X.sum()):
        is_missing = pd.isna(take_submatrix(X, rows.row_indices))
        is_suspect |= is_missing.reshape(len(rows), len(is_suspect), -1).any(axis=(0, 2))
    return is_suspect


def check_columns(
    evaluator: Evaluator, constraints: Constraints, pool: Pool, failed: Mask, successes: list[Mask]
) -> None:
    """Raise EstimatorError if one column explains `failed`, and would make any mask fail."""
    rng, failures = np.random.default_rng(evaluator.seed), {}

    def find_failure(mask: Mask) -> Failure | None:
        if mask.tobytes() not in failures:
            [outcome] = pool.map(
                Evaluator.score_mask, evaluator, [(constraints.expand_mask(mask),)]
            )
            failures[mask.tobytes()] = outcome if isinstance(outcome, Failure) else None
        return failures[mask.tobytes()]

    def build_gene_mask(genes: np.ndarray | list[int]) -> Mask:
        return np.isin(np.arange(len(failed)), genes)

    def format_name(gene: int) -> str:
        return repr(constraints.names[int(np.argmax(constraints.gene_indices == gene))])

    clean = np.flatnonzero(
        ~constraints.build_mask(np.flatnonzero(find_suspect_features(evaluator.rows)), "X")
    )
    fallbacks = [
        build_gene_mask(clean),
        *(build_gene_mask([gene]) for gene in clean[:MAX_SINGLE_PROBES]),
        np.ones_like(failed),
    ]
    working = (mask for mask in fallbacks if mask.any() and not find_failure(mask))
    working_mask = min(successes, key=np.sum) if successes else next(working, None)
    if working_mask is None or not find_failure(failed):
        return
    union = working_mask | failed
    if find_failure(union):
        gene = _find_failing_gene(
            working_mask, rng.permutation(np.flatnonzero(union & ~working_mask)), find_failure
        )
        swapped = build_gene_mask([gene, *np.flatnonzero(working_mask)[1:]])
        tests = [build_gene_mask([gene]), working_mask | build_gene_mask([gene]), swapped]
        if all(map(find_failure, tests)) and not any(mask[gene] for mask in successes):
            raise (find_failure(tests[1]) or Failure("")).to_exception(
                f"the model fails whenever it gets the column {format_name(gene)}. Give it a "
                "pipeline that encodes or imputes that column, use a built-in model, or leave the "
                "column out (`drop`). The error was"
            )
        return
    # With spare columns, so that a model that only needs several is not blamed on one.
    padded = union | build_gene_mask(
        rng.permutation(np.flatnonzero(~union))[: working_mask.sum() + 2]
    )
    spare = rng.permutation(np.flatnonzero(working_mask & ~failed))
    if find_failure(padded) or not find_failure(padded & ~build_gene_mask(spare)):
        return
    gene = _find_failing_gene(padded, spare, find_failure)
    if (failure := find_failure(padded & ~build_gene_mask([gene]))) and all(
        mask[gene] for mask in successes
    ):
        raise failure.to_exception(
            f"the model fails whenever it lacks the column {format_name(gene)}. Pass that column "
            "in `keep`, or let the model take any subset. The error was"
        )


def _find_failing_gene(
    start: Mask, genes: np.ndarray, find_failure: Callable[[Mask], object]
) -> int:
    """Return the first of `genes` whose flip makes the estimator fail, by binary search."""
    low, high = 0, len(genes)
    while high - low > 1:
        middle = (low + high) // 2
        flipped = start ^ np.isin(np.arange(len(start)), genes[:middle])
        low, high = (low, middle) if find_failure(flipped) else (middle, high)
    return int(genes[low])
