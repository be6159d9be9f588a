"""A LeNet whose classifier sees both pooled maps, after Sermanet and LeCun (2011)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gafs.exceptions import InvalidInputError
from gafs.models.neural import torch_network
from gafs.models.neural.torch_network import Tensor, TorchNetwork, functional, torch
from gafs.utils.checks import check_count

KERNEL_SIZE = 5
MIN_IMAGE_SIDE = 16  # two convolution and pooling stages reduce this side to 1 pixel


@dataclass(eq=False, repr=False)
class LeNet(TorchNetwork):
    """Two convolutions, then 400 and 120 units with dropout, for flat images in 0..1.

    Each image is converted to greyscale, centred on its mean and scaled to about ±1.

    Parameters
    ----------
    image_shape : tuple of int, optional
        (height, width) or (height, width, channels). By default, the inputs fill a square grid.
    multi_scale : bool, default=True
        Concatenate the first pooled map to the second. False gives the plain LeNet.
    learning_rate : float, default=0.003
    batch_size : int, default=128
    epochs : int, default=50
    dropout : float, default=0.5
    l2 : float, default=0.005
        Adds l2·½Σw² to the loss.
    random_state : int, optional
        Seeds the weights, the batches and the dropout.

    Attributes
    ----------
    loss_curve_ : list of float
        The mean cross-entropy of each 50 batches.

    Examples
    --------
    >>> LeNet(epochs=1).fit(np.eye(2, 256), [0, 1]).predict(np.eye(2, 256)).shape
    (2,)
    """

    image_shape: tuple[int, ...] | None = None
    multi_scale: bool = True
    learning_rate: float = 0.003
    batch_size: int = 128
    epochs: int = 50
    dropout: float = 0.5
    l2: float = 0.005
    random_state: Any = None

    def _prepare_inputs(self, X: np.ndarray) -> Tensor:
        shape = self.image_shape
        if shape is None:
            side = math.ceil(math.sqrt(X.shape[1]))
            X, shape = np.pad(X, [(0, 0), (0, side**2 - X.shape[1])]), (side, side)
        if math.prod(shape) != X.shape[1]:
            raise InvalidInputError(f"image_shape {shape} does not hold {X.shape[1]} inputs")
        grey = X.reshape(len(X), shape[0], shape[1], -1).mean(axis=3)
        grey = 2 * (grey - grey.mean(axis=(1, 2), keepdims=True))
        bottom, right = (max(0, MIN_IMAGE_SIDE - side) for side in shape[:2])
        return functional.pad(torch.tensor(grey), (0, right, 0, bottom))[:, None]

    def _initialize_weights(self, inputs: Tensor, rng: np.random.RandomState) -> list[np.ndarray]:
        first = [(side - KERNEL_SIZE + 1) // 2 for side in inputs.shape[2:]]
        second = [(side - KERNEL_SIZE + 1) // 2 for side in first]
        flat_size = 16 * math.prod(second) + 6 * math.prod(first) * self.multi_scale
        convolutions = [(6, 1, KERNEL_SIZE, KERNEL_SIZE), (16, 6, KERNEL_SIZE, KERNEL_SIZE)]
        dense = [(400, flat_size), (120, 400), (len(self.classes_), 120)]
        return torch_network.initialize_glorot_layers([*convolutions, *dense], rng)

    def _build_optimizer(self, weights: list[Tensor]) -> Any:
        # Adam's weight decay adds l2·w to the gradient, as the penalty in the loss would.
        groups = [{"params": weights[0::2], "weight_decay": self.l2}, {"params": weights[1::2]}]
        return torch.optim.Adam(groups, lr=self.learning_rate, fused=True)

    def _count_steps(self, batches_per_epoch: int) -> int:
        return check_count("epochs", self.epochs) * batches_per_epoch

    def _forward(self, weights: list[Tensor], inputs: Tensor, generator: Any = None) -> Tensor:
        first = _convolve_and_pool(inputs, *weights[0:2])
        hidden = _convolve_and_pool(first, *weights[2:4]).flatten(1)
        if self.multi_scale:
            hidden = torch.cat([first.flatten(1), hidden], dim=1)
        for layer in (weights[4:6], weights[6:8]):
            hidden = functional.linear(hidden, *layer).relu()
            if generator is not None:
                draws = torch.rand(hidden.shape, generator=generator, device=hidden.device)
                hidden = hidden * (draws >= self.dropout) / (1 - self.dropout)
        return functional.linear(hidden, *weights[8:10])


def _convolve_and_pool(maps: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    # Pooling is faster in channels-last layout, and commutes with ReLU.
    convolved = functional.conv2d(maps, kernel, bias).contiguous(memory_format=torch.channels_last)
    return functional.max_pool2d(convolved, 2).relu()
