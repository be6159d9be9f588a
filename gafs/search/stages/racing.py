"""Racing: a mask's remaining folds are skipped once it is significantly behind the best."""

from typing import NamedTuple

import numpy as np

from gafs.constraints import Mask
from gafs.engine.archive import MaskScore
from gafs.evaluation.error_estimate import ErrorEstimate
from gafs.evaluation.evaluator import Evaluator
from gafs.evaluation.predictions import FoldPredictions, concatenate_folds
from gafs.utils.clock import Deadline

ELIMINATED = "eliminated"
ELIMINATION_MARGIN = 1  # in paired standard errors


class Reference(NamedTuple):
    """The validation results of the best mask."""

    losses: list[ErrorEstimate]  # after each fold but the last
    residuals: np.ndarray  # 0 for a row that no fold scores


def build_reference(evaluator: Evaluator, support: Mask) -> Reference:
    folds = list(evaluator.predict_folds(support, [0]))
    losses = [evaluator.estimate_loss(folds[:count]) for count in range(1, len(folds))]
    pooled, rows = concatenate_folds(folds), evaluator.rows
    scored = rows.task.compute_residuals(rows.y[pooled.test], pooled.predictions)
    residuals = np.zeros((len(rows), scored.shape[1]))
    residuals[pooled.test] = np.nan_to_num(scored)
    return Reference(losses, residuals)


def race_mask(
    evaluator: Evaluator,
    support: Mask,
    deadline: Deadline,
    reference_losses: list[ErrorEstimate] | tuple[()] = (),
    max_increase: float = 0,
) -> MaskScore | str | None:
    """Return the score, ELIMINATED, or None after `deadline`.

    `max_increase` is the loss above the reference's at which the two masks have the same value.
    """
    predictions, folds = evaluator.predict_folds(support, [0], deadline), list[FoldPredictions]()
    for reference, fold in zip(reference_losses, predictions, strict=False):
        loss = evaluator.estimate_loss(folds := [*folds, fold])
        margin = ELIMINATION_MARGIN * loss.compute_standard_error(reference)
        if loss.fe - reference.fe > max_increase + margin:
            return ELIMINATED
    return evaluator.score_folds([*folds, *predictions])
