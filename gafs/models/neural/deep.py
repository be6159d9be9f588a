"""A network with two hidden layers, one of ReLU units and one of logistic units."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from gafs.models.neural import torch_network
from gafs.models.neural.torch_network import Tensor, TorchNetwork
from gafs.utils.checks import check_count


@dataclass(eq=False, repr=False)
class DeepNetwork(TorchNetwork):
    """Inputs in 0..1, a ReLU layer, a logistic layer and a softmax, trained by SGD.

    Parameters
    ----------
    hidden_units : (int, int), default=(450, 32)
    learning_rate : float, default=0.01
    momentum : float, default=0.9
    batch_size : int, default=128
    steps : int, default=2808
        Batches to train on: 6 epochs of MNIST.
    random_state : int, optional
        Seeds the weights and the batches.

    Attributes
    ----------
    loss_curve_ : list of float
        The mean cross-entropy of each 50 batches.

    Examples
    --------
    >>> DeepNetwork(steps=2).fit([[0], [1]], [0, 1]).predict([[1]]).shape
    (1,)
    """

    hidden_units: tuple[int, int] = (450, 32)
    learning_rate: float = 0.01
    momentum: float = 0.9
    batch_size: int = 128
    steps: int = 2808
    random_state: Any = None

    def _initialize_weights(self, inputs: Tensor, rng: np.random.RandomState) -> list[np.ndarray]:
        widths = [inputs.shape[1], *self.hidden_units, len(self.classes_)]
        shapes = [(fan_out, fan_in) for fan_in, fan_out in pairwise(widths)]
        return torch_network.initialize_glorot_layers(shapes, rng)

    def _build_optimizer(self, weights: list[Tensor]) -> Any:
        return torch_network.torch.optim.SGD(weights, lr=self.learning_rate, momentum=self.momentum)

    def _count_steps(self, batches_per_epoch: int) -> int:
        return check_count("steps", self.steps)

    def _forward(self, weights: list[Tensor], inputs: Tensor, generator: Any = None) -> Tensor:
        hidden = torch_network.functional.linear(inputs, *weights[0:2]).relu()
        hidden = torch_network.functional.linear(hidden, *weights[2:4]).sigmoid()
        return torch_network.functional.linear(hidden, *weights[4:6])
