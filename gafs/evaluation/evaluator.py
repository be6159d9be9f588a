"""Cross-validation of an estimator on the features of a mask."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gafs.constraints import Mask
from gafs.engine.archive import MaskScore
from gafs.evaluation.error_estimate import ErrorEstimate
from gafs.evaluation.metrics import Metric, SquaredError
from gafs.evaluation.predictions import FoldPredictions
from gafs.evaluation.samples.folds import Folds
from gafs.evaluation.samples.validated_data import ValidatedData
from gafs.evaluation.trainer import Trainer
from gafs.utils.clock import NO_DEADLINE, Deadline
from gafs.utils.seeds import derive_seed


@dataclass(frozen=True)
class Evaluator:
    """The state that a worker needs to score a mask.

    The search uses the first of `cv_repeats`, and the final selection the others. Every mask gets
    the same folds and seeds, so differences between masks are paired.
    """

    rows: ValidatedData
    trainer: Trainer
    metric: Metric
    cv_repeats: list[Folds]
    seed: int

    def score_mask(self, support: Mask, deadline: Deadline = NO_DEADLINE) -> MaskScore | None:
        """Return the score of `support` on the first repeat, or None after `deadline`."""
        return self.score_folds(list(self.predict_folds(support, [0], deadline)))

    def score_folds(self, folds: list[FoldPredictions]) -> MaskScore | None:
        """Return the score of the first repeat, or None if `folds` is incomplete."""
        if len(folds) < len(self.cv_repeats[0]):
            return None
        fe, brier = self.metric.compute_fe(folds, self.rows), self._estimate_brier_score(folds)
        return MaskScore(fe, brier.fe if brier else fe)

    def estimate_loss(self, folds: list[FoldPredictions]) -> ErrorEstimate:
        return self._estimate_brier_score(folds) or self.metric.estimate_error(folds, self.rows)

    def predict_folds(
        self, support: Mask, repeats: Sequence[int], deadline: Deadline = NO_DEADLINE
    ) -> Iterator[FoldPredictions]:
        """Yield each fold's predictions until `deadline`. An empty mask gets the dummy baseline."""
        for repeat in repeats:
            for index, fold in enumerate(self.cv_repeats[repeat]):
                if deadline.has_passed:
                    return
                seed = derive_seed(self.seed, repeat, index)
                yield (
                    self.trainer.fit_predict_fold(self.rows, support, fold, self.metric, seed)
                    if support.any()
                    else FoldPredictions(*fold, self.rows.predict_constant(fold[0], len(fold[1])))
                )

    def _estimate_brier_score(self, folds: list[FoldPredictions]) -> ErrorEstimate | None:
        has_probabilities = all("predict_proba" in fold.predictions for fold in folds)
        if not (self.metric.is_discrete and has_probabilities):
            return None
        brier = SquaredError().estimate_error(folds, self.rows)
        return brier if np.isfinite(brier.fe) else None  # NaN if the rows have one class
