"""`select`: a search on data, from the problem to the result."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from gafs.constraints import Mask
from gafs.engine.archive import Origin, pack, unpack
from gafs.engine.core import EngineState
from gafs.evaluation.evaluator import Evaluator
from gafs.evaluation.metrics import MisclassificationRate
from gafs.parallel.pool import Failure, Pool
from gafs.result import Result, SearchInterrupted
from gafs.search.checkpoint import Checkpoint
from gafs.search.closed_form.builder import ClosedForm
from gafs.search.failure_diagnosis import find_suspect_features
from gafs.search.finalists import select_final_mask
from gafs.search.fingerprint import describe
from gafs.search.problem import Problem
from gafs.search.progress import Callback
from gafs.search.proposals import run_cheap_stages
from gafs.search.result_builder import build_point, build_result
from gafs.search.stages.model import ModelStage
from gafs.search.state import SearchState
from gafs.utils.clock import NO_DEADLINE, Deadline


def select(
    problem: Problem,
    pool: Pool,
    checkpoint: Path | None = None,
    deadline: Deadline = NO_DEADLINE,
    callbacks: Sequence[Callback] = (),
    needs_front: bool = True,
) -> Result:
    """Search, resuming from `checkpoint` if it exists. Ctrl-C raises SearchInterrupted.

    Unless `needs_front`, no fits are spent on anything but the selected mask.
    """
    file = None if checkpoint is None else Checkpoint(checkpoint)
    state = (file and file.resume(problem)) or SearchState(EngineState(problem.seed))
    runner = _Runner(
        problem, state, pool, file, deadline.subtract_seconds(state.seconds), callbacks
    )
    try:
        return runner.finish(runner.search(), needs_front)
    except KeyboardInterrupt:
        runner.save()
        raise SearchInterrupted(runner.build_partial_result()) from None


class _Runner:
    def __init__(
        self,
        problem: Problem,
        state: SearchState,
        pool: Pool,
        file: Checkpoint | None,
        deadline: Deadline,
        callbacks: Sequence[Callback],
    ) -> None:
        self.problem, self.pool, self.file, self.deadline = problem, pool, file, deadline
        self.start_time, self.cheap_deadline = (
            time.time() - state.seconds,
            deadline.take_fraction(0.5),
        )
        closed_form = ClosedForm(problem, self.cheap_deadline)
        self.stage = ModelStage(closed_form, state, pool, callbacks)
        self.stage.report_progress = self._save_if_due

    def search(self) -> str:
        problem, stage, state = self.problem, self.stage, self.stage.state
        is_truncated = False
        self.save()  # detects an unwritable directory before any training
        if problem.start is not None:
            state.archive.origins.setdefault(pack(problem.start), Origin(stage.name, 0, "start"))
        if not (state.engine.generation or state.engine.offspring or state.proposals):
            self._probe_suspect_features()
            if problem.is_guided:
                run_cheap_stages(stage, self.cheap_deadline)
                is_truncated = self.cheap_deadline.has_passed
                self.save()
        masks = self._unpack(state.proposals)
        if problem.start is not None:  # alone, and with the choice of the cheap stages
            masks[1:1] = [problem.start, *(problem.start | mask for mask in masks[:1])]
        stop_reason = stage.run(masks, self.deadline.take_fraction(0.75))
        stage.set_automatic_pressure()
        self.save()
        return "time_limit" if is_truncated and stop_reason != "callback" else stop_reason

    def finish(self, stop_reason: str, needs_front: bool) -> Result:
        problem, stage = self.problem, self.stage
        self.file = None  # so that a larger budget can resume from the end of the evolution
        if problem.is_guided and stop_reason != "callback":
            stage.prune_best(self.deadline.take_fraction(0.4))
        selected = select_final_mask(stage, self.deadline.take_fraction(0.7))
        if needs_front and stop_reason != "callback":
            stage.evaluate(
                self._unpack(stage.state.front_proposals), self.deadline.take_fraction(0.5)
            )
        result = self._build_result(selected, stop_reason)
        if needs_front:
            result.start = (
                None
                if problem.start is None
                else build_point(stage, problem.start, self._score_start(problem.start))
            )
            result.balanced_error = self._compute_balanced_error(result)
        return replace(result, seconds=time.time() - self.start_time)

    def build_partial_result(self) -> Result | None:
        if not self.stage.list_scored():
            return None
        self.stage.set_automatic_pressure()
        return self._build_result(self.stage.find_best()[0], "interrupted")

    def save(self) -> None:
        if self.file:
            self.stage.state.seconds = time.time() - self.start_time
            self.file.save(self.stage.state)

    def _save_if_due(self) -> None:
        if self.file and self.file.is_due:
            self.save()

    def _unpack(self, keys: list[bytes]) -> list[Mask]:
        return [unpack(key, self.problem.constraints.n_genes) for key in keys]

    def _score(self, evaluator: Evaluator, mask: Mask) -> object:
        support = self.problem.constraints.expand_mask(mask)
        return self.pool.map(Evaluator.score_mask, evaluator, [(support,)])[0]

    def _probe_suspect_features(self) -> None:
        """Detect early that the user's estimator rejects text or missing values."""
        problem, constraints = self.problem, self.problem.constraints
        if not problem.model.name and (suspects := find_suspect_features(problem.rows)).any():
            mask = constraints.build_mask(np.flatnonzero(suspects), "X") | constraints.required_mask
            if isinstance(self._score(self.stage.shared, mask), Failure):
                self.stage.diagnose_failure(mask)

    def _score_start(self, start: Mask) -> float:
        """Return the FE of `start`, which is not in the archive if it is infeasible."""
        score = self.stage.scores.get(pack(start)) or self._score(self.stage.shared, start)
        if isinstance(score, Failure):
            self.stage.record_failure(start, score)
        return getattr(score, "fe", math.inf)

    def _build_result(self, selected: Mask, stop_reason: str) -> Result:
        problem = self.problem
        result = build_result(self.stage, selected, stop_reason, time.time() - self.start_time)
        result.settings, result.plan = problem.description, describe(asdict(problem.plan))
        result.versions |= problem.model.versions
        return replace(result, metric=problem.metric.name)

    def _compute_balanced_error(self, result: Result) -> float | None:
        """Return the balanced validation error of the selected mask, under class imbalance."""
        rows = self.problem.rows
        if result.metric == "balanced_error":
            return result.fe
        counts = np.bincount(rows.task.get_strata(rows.y))
        if not rows.task.is_single_label or counts.max() < 1.5 * counts[counts > 0].min():
            return None
        metric = MisclassificationRate(balanced=True, is_discrete=False)
        evaluator, tasks = (
            replace(self.stage.shared, metric=metric),
            [(result.support, self.deadline)],
        )
        [score] = self.pool.map_or_raise(Evaluator.score_mask, evaluator, tasks)
        return score and score.fe
