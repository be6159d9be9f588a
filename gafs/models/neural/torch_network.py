"""The training loop that the PyTorch networks share."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.utils import check_random_state

from gafs.models.neural.base import BaseNetworkClassifier
from gafs.utils.checks import check_count, require_extra

require_extra("torch", extra="torch", purpose="each of the 'deep' and 'lenet' networks")

import torch  # noqa: E402
from torch import Tensor  # noqa: E402
from torch.nn import functional  # noqa: E402

__all__ = ["Tensor", "TorchNetwork", "functional", "torch"]

BATCHES_PER_CURVE_POINT = 50  # batches per point of `loss_curve_`


@contextmanager
def use_deterministic_cuda() -> Iterator[None]:
    """Enable deterministic CUDA algorithms, and restore the previous settings on exit."""
    if _get_device() == "cpu":
        yield
        return
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    was_enabled = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    torch.use_deterministic_algorithms(True, warn_only=warn_only or not was_enabled)
    cudnn = torch.backends.cudnn  # cudnn.flags() would also reset TF32 and other settings
    previous_flags = cudnn.benchmark, cudnn.deterministic
    cudnn.benchmark, cudnn.deterministic = False, True
    try:
        yield
    finally:
        cudnn.benchmark, cudnn.deterministic = previous_flags
        torch.use_deterministic_algorithms(was_enabled, warn_only=warn_only)


class TorchNetwork(BaseNetworkClassifier):
    """Trains on a GPU if one is available, and stores its weights as NumPy arrays.

    It uses local random generators, never PyTorch's global one.
    """

    library = "torch"
    batch_size: int
    random_state: Any

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the class probabilities of `X`, in the order of `classes_`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)

        Examples
        --------
        >>> from gafs.models import DeepNetwork
        >>> DeepNetwork(steps=2).fit([[0], [1]], [0, 1]).predict_proba([[1]]).shape
        (1, 2)
        """
        return softmax(self._predict_scores(X).astype(float), axis=1)

    def _prepare_inputs(self, X: np.ndarray) -> Tensor:
        return torch.tensor(X)

    def _initialize_weights(self, inputs: Tensor, rng: np.random.RandomState) -> list[np.ndarray]:
        raise NotImplementedError

    def _build_optimizer(self, weights: list[Tensor]) -> Any:
        raise NotImplementedError

    def _count_steps(self, batches_per_epoch: int) -> int:
        raise NotImplementedError

    def _forward(self, weights: list[Tensor], inputs: Tensor, generator: Any = None) -> Tensor:
        """Return the logits. `generator` drives dropout during training, and is otherwise None."""
        raise NotImplementedError

    @use_deterministic_cuda()
    def _fit_model(self, X: np.ndarray, codes: np.ndarray) -> None:
        rng, device = check_random_state(self.random_state), _get_device()
        batch_size = min(check_count("batch_size", self.batch_size), len(X))
        inputs = self._prepare_inputs(X).to(device)
        labels = torch.tensor(codes, device=device).long()
        weights = [
            torch.tensor(array, dtype=torch.float32, device=device, requires_grad=True)
            for array in self._initialize_weights(inputs, rng)
        ]
        optimizer = self._build_optimizer(weights)
        generator = torch.Generator(device).manual_seed(int(rng.randint(2**31 - 1)))
        losses, step_count = [], self._count_steps(len(X) // batch_size)
        for rows in islice(_iter_batches(len(X), batch_size, rng), step_count):
            batch = torch.tensor(rows, device=device)
            logits = self._forward(weights, inputs[batch], generator)
            loss = functional.cross_entropy(logits, labels[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        starts = range(0, len(losses), BATCHES_PER_CURVE_POINT)
        self.loss_curve_ = [float(np.mean(losses[i : i + BATCHES_PER_CURVE_POINT])) for i in starts]
        self.weights_ = [weight.detach().cpu().numpy() for weight in weights]

    @use_deterministic_cuda()
    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        device = _get_device()
        weights = [torch.tensor(array, device=device) for array in self.weights_]
        chunks = np.array_split(X, math.ceil(len(X) / 512))
        batches = (self._prepare_inputs(chunk).to(device) for chunk in chunks)
        return torch.cat([self._forward(weights, batch) for batch in batches]).cpu().numpy()


def initialize_glorot_layers(
    shapes: Sequence[tuple[int, ...]], rng: np.random.RandomState
) -> list[np.ndarray]:
    """Return Glorot-uniform weights and a zero bias for each (outputs, inputs, *kernel) shape."""
    arrays = []
    for shape in shapes:
        bound = math.sqrt(6 / ((shape[0] + shape[1]) * math.prod(shape[2:])))
        arrays += [rng.uniform(-bound, bound, shape), np.zeros(shape[0])]
    return arrays


def _iter_batches(n_rows: int, batch_size: int, rng: np.random.RandomState) -> Iterator[np.ndarray]:
    while True:
        yield from rng.permutation(n_rows)[: n_rows - n_rows % batch_size].reshape(-1, batch_size)


def _get_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"
