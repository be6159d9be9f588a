"""The sizes at which a cheap stage proposes masks for real fits."""

from gafs.constraints import Constraints
from gafs.objective import Objective

SIZE_RATIO = 1.4
MAX_DENSE_SIZE = 8  # the Pareto front has every size up to this one
MAX_FINE_SIZE, MAX_SIZE = 150, 4_096  # larger masks are slow to fit, so their grid is coarser
MAX_FS_PENALTY = 12  # points of Fitness, beyond which a mask's cost is not worth a fit


def build_size_grid(constraints: Constraints, max_size: int) -> list[int]:
    """Return feasible sizes up to `max_size`, in a geometric sequence."""
    size, max_size, sizes = constraints.min_size, min(max_size, constraints.max_size), []
    while size < max_size:
        sizes.append(size)
        size = max(size + 1, round(size * SIZE_RATIO ** (1 + (size > MAX_FINE_SIZE))))
    return sizes + [max_size] * (max_size >= constraints.min_size)


def list_front_sizes(objective: Objective) -> list[int]:
    """Return the sizes that the Pareto front should cover."""
    constraints, pressure = objective.constraints, 0 if objective.is_auto else objective.pressure
    affordable = len(constraints.names) * MAX_FS_PENALTY / max(100 * pressure, MAX_FS_PENALTY)
    grid = build_size_grid(constraints, min(round(max(affordable, 12)), MAX_SIZE))
    return sorted({*grid, *filter_sizes(constraints, range(MAX_DENSE_SIZE + 1))})


def list_challenger_sizes(objective: Objective, size: int) -> list[int]:
    """Return the sizes at which a mask may displace one of `size`, nearest first."""
    sizes = list_front_sizes(objective)
    if objective.tolerance is None:
        sizes = [other for other in sizes if size / 4 <= other <= 8 * size]
        sizes = [other for other in sizes if not 0.8 * size < other < 1.25 * size]
        sizes = (
            sizes[: sum(other < 2 * size for other in sizes)]
            + [o for o in sizes if o >= 2 * size][::-2]
        )
    step = max(1, round(size / 10))
    sizes += filter_sizes(objective.constraints, [size - 2 * step, size - step, size + step])
    return sorted(set(sizes) - {size}, key=lambda other: (max(other / size, size / other), other))


def filter_sizes(constraints: Constraints, sizes: range | list[int]) -> list[int]:
    return [size for size in sizes if constraints.min_size <= size <= constraints.max_size]
