"""The last stage of every search: real scores from a worker pool, with a history."""

import logging
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gafs.constraints import Mask
from gafs.engine.archive import NO_SCORE, MaskScore, pack, unpack
from gafs.engine.config import EngineConfig
from gafs.objective import Objective
from gafs.parallel.pool import Failure, Pool
from gafs.search.progress import PROGRESS_FORMAT, Callback, Record
from gafs.search.stages.base import Scores, Stage
from gafs.search.stages.racing import ELIMINATED
from gafs.search.state import SearchState
from gafs.utils.clock import NO_DEADLINE, Deadline

logger = logging.getLogger("gafs.search")

NOT_FINITE = Failure("its error was NaN or infinite")


class FunctionStage(Stage):
    """Scores a mask by `scorer(shared, support, deadline)`, which gives None after the deadline."""

    name = "model"

    def __init__(
        self,
        objective: Objective,
        config: EngineConfig,
        state: SearchState,
        pool: Pool,
        scorer: Callable[..., Any],
        shared: Any,
        callbacks: Sequence[Callback],
    ) -> None:
        super().__init__(objective.constraints, config, state.archive, state.engine)
        self.objective, self._state, self.scores = objective, state, self.engine.scores
        self.pool, self.scorer, self.shared, self.callbacks = pool, scorer, shared, callbacks
        self.report_progress: Callable[[], None] = lambda: None  # called when the state changes
        self._first_failure: Failure | None = None

    @property
    def state(self) -> SearchState:
        self._state.engine = self.engine.state
        return self._state

    def get_sort_key(self, mask: Mask, score: MaskScore) -> tuple[float, float, float]:
        return self.get_fitness_key(mask, score)

    def get_fitness_key(self, mask: Mask, score: MaskScore) -> tuple[float, float, float]:
        fitness = self.objective.compute_fitness(mask, score.fe)
        return fitness, self.constraints.count_features(mask), score.loss

    def list_scored(self, keys: Any = None) -> list[tuple[Mask, MaskScore]]:
        """Return the masks of `keys` that have a score, by default all, in a reproducible order."""
        keys = sorted(self.scores) if keys is None else keys
        pairs = ((key, self.scores.get(key, NO_SCORE)) for key in keys)
        return [(unpack(k, self.constraints.n_genes), s) for k, s in pairs if math.isfinite(s.fe)]

    def find_fittest(self, keys: Any = None) -> tuple[Mask, MaskScore]:
        return min(self.list_scored(keys), key=lambda pair: self.get_fitness_key(*pair))

    def run(self, initial_masks: Sequence[Mask], deadline: Deadline) -> str:
        if len(self._state.history) < self.engine.state.generation:  # it was interrupted in between
            self.finish_generation()
        stop_reason = super().run(initial_masks, deadline)
        # A result needs one scored mask, even after the deadline.
        for key in self.engine.state.offspring:
            if not self._has_score():
                self.evaluate([unpack(key, self.constraints.n_genes)], NO_DEADLINE)
        self._check_any_score()
        return stop_reason

    def evaluate(self, masks: Sequence[Mask], deadline: Deadline) -> None:
        """Add the scores of `masks` to the archive, outside any generation."""
        new_masks = {key: mask for mask in masks if (key := pack(mask)) not in self.scores}
        for mask, score in self._run_tasks([*new_masks.values()], deadline):
            self.scores[pack(mask)] = score

    def score_masks(self, masks: Sequence[Mask], deadline: Deadline) -> Scores:
        return self._run_tasks(masks, deadline)

    def finish_generation(self) -> None:
        self._check_any_score()
        record, history = self._build_generation_record(), self._state.history
        # The best mask is stored only when it changes, so that a long history stays small.
        previous = next((item["indices"] for item in reversed(history) if item["indices"]), None)
        history.append(record | ({"indices": None} if record["indices"] == previous else {}))
        logger.info(PROGRESS_FORMAT, record)
        self.report_progress()
        responses = [callback(dict(record)) for callback in self.callbacks]
        if any(response is True or response is np.True_ for response in responses):
            self.engine.requested_stop = "callback"
        super().finish_generation()

    def record_failure(self, mask: Mask, failure: Failure) -> None:
        if failure.reason not in self._state.failures.values():
            logger.warning("a mask failed: %s", failure.reason)
            self.diagnose_failure(mask)
        self._state.failures[pack(mask)] = failure.reason
        if self._first_failure in (None, NOT_FINITE):
            self._first_failure = failure

    def diagnose_failure(self, mask: Mask) -> None:
        """Called for the first `mask` that fails with each reason."""

    def find_generation_best(self) -> tuple[Mask, MaskScore]:
        return self.find_fittest(self.engine.state.population[:1])

    def _run_tasks(
        self, masks: Sequence[Mask], deadline: Deadline, get_arguments: Any = lambda mask: ()
    ) -> Scores:
        tasks = [(self.constraints.expand_mask(m), deadline, *get_arguments(m)) for m in masks]
        failures = {}
        for index, outcome in self.pool.map_unordered(self.scorer, self.shared, tasks):
            if outcome == ELIMINATED:
                yield masks[index], NO_SCORE
            elif isinstance(outcome, MaskScore) and math.isfinite(outcome.fe):
                yield masks[index], outcome
                self.report_progress()
            elif outcome is not None:
                failures[index] = outcome if isinstance(outcome, Failure) else NOT_FINITE
        for index in sorted(failures):  # in an order that timing cannot change
            self.record_failure(masks[index], failures[index])
            yield masks[index], NO_SCORE

    def _has_score(self) -> bool:
        return any(math.isfinite(score.fe) for score in self.scores.values())

    def _check_any_score(self) -> None:
        if not self._has_score():
            failure = self._first_failure or Failure(next(iter(self._state.failures.values())))
            raise failure.to_exception("every mask failed, and the first error was")

    def _build_generation_record(self) -> Record:
        objective, best = self.objective, self.find_generation_best()
        members = self.list_scored(self.engine.state.population) or [best]
        table = np.array(
            [(objective.compute_fs(mask), score.fe) for mask, score in [best, *members]]
        )
        columns = {
            "fitness": objective.combine_scores(*table.T),
            "fs": table[:, 0],
            "fe": table[:, 1],
        }
        frequencies = np.mean([mask for mask, _ in members], axis=0)
        return {
            "generation": self.engine.state.generation - 1,
            "evaluations": len(self.scores),
            "failures": len(self._state.failures),
            "n_selected": self.constraints.count_features(best[0]),
            **{f"best_{name}": float(values[0]) for name, values in columns.items()},
            **{f"mean_{name}": float(values[1:].mean()) for name, values in columns.items()},
            # The fraction of one member's genes that another member lacks.
            "diversity": float((frequencies * (1 - frequencies)).sum() / frequencies.sum()),
            "indices": np.flatnonzero(self.constraints.expand_mask(best[0])).tolist(),
        }
