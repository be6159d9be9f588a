"""The interface of a stage, and the loop that drives its engine."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from gafs.constraints import Constraints, Mask
from gafs.engine.archive import Archive, MaskScore
from gafs.engine.config import EngineConfig
from gafs.engine.core import EngineState, Evolution
from gafs.sections import StageRecord
from gafs.utils.clock import NO_DEADLINE, Deadline

type Scores = Iterator[tuple[Mask, MaskScore]]


class Stage:
    name: ClassVar[str]

    def __init__(
        self, constraints: Constraints, config: EngineConfig, archive: Archive, state: EngineState
    ) -> None:
        self.constraints, self.deadline = constraints, NO_DEADLINE
        self.engine = Evolution(self.name, constraints, config, archive, state, self.get_sort_key)
        self.engine.on_generation = self.finish_generation

    def score_masks(self, masks: Sequence[Mask], deadline: Deadline) -> Scores:
        """Yield each of `masks` with its score, in any order. Some may be omitted at `deadline`."""
        raise NotImplementedError

    def get_sort_key(self, mask: Mask, score: MaskScore) -> tuple[float, float, float]:
        return score.loss, self.constraints.count_features(mask), score.fe

    def finish_generation(self) -> None:
        if self.deadline.has_passed and not self.engine.stop_reason:
            self.engine.requested_stop = "time_limit"

    def run(self, initial_masks: Sequence[Mask], deadline: Deadline) -> str:
        """Evolve until a stopping criterion is met, and return its name."""
        engine, self.deadline = self.engine, deadline
        engine.initial_masks = initial_masks
        while len(masks := engine.ask()):
            count = 0
            for mask, score in self.score_masks(masks, deadline):
                engine.tell([mask], [score])
                count += 1
            if count < len(masks):
                engine.requested_stop = "time_limit"
        return str(engine.stop_reason)

    def build_record(self, seconds: float) -> StageRecord:
        state = self.engine.state
        return {
            "name": self.name,
            "generations": max(state.generation - 1, 0),
            "offspring_count": state.offspring_count,
            "seconds": seconds,
        }


class CheapStage(Stage):
    """A stage that only proposes masks. Its scores are not reported."""

    def resize_best(self, sizes: Sequence[int]) -> list[Mask]:
        """Return a variant of the best mask for each of `sizes`."""
        raise NotImplementedError
