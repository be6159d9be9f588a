"""The surrogate fitness: the loss of one teacher network that sees only a mask's columns."""

import numpy as np
from sklearn import config_context
from sklearn.neural_network import MLPClassifier, MLPRegressor

from gafs.constraints import Indices, Mask
from gafs.evaluation.design_matrix import DesignMatrix
from gafs.models.tabular.mlp import BATCH_SIZE, train_steps

RIDGE = 0.1  # of the mean variance; with less, masks rely on tiny differences between columns
HIDDEN_UNITS = 80
MIN_SAMPLED_ROWS, MAX_SAMPLED_ROWS, IMPORTANCE_ROWS = 3_200, 6_000, 1_200
OVERSAMPLING = 5  # candidate rows per sampled row
MIXUP = 0.3  # the weight of a second row in each sampled row, if rows are few

type Parameters = tuple[list[np.ndarray], list[np.ndarray]]  # a network's weights and biases


class Teacher:
    """One MLP over the design's principal components.

    A mask's columns predict the teacher's inputs linearly, which folds into its first layer.
    """

    def __init__(self, design: DesignMatrix, rng: np.random.Generator) -> None:
        self.design, self.rng, basis = design, rng, design.components
        basis = basis / np.sqrt(np.einsum("ij,ij->", basis, design.gram @ basis) / basis.shape[1])
        self.inputs, self.covariances = design.X @ basis, design.gram @ basis
        self.network = (MLPClassifier if design.is_single_label else MLPRegressor)(
            hidden_layer_sizes=(HIDDEN_UNITS,),
            alpha=0.4,
            shuffle=False,
            random_state=int(rng.integers(2**31)),
        )
        self.steps = int(np.clip(len(design.X) / 50, 40, 200))

    def train(self, masks: list[Mask]) -> Parameters:
        """Train on the true inputs, and on inputs that are reconstructed from each of `masks`."""
        design = self.design
        count = min(self.steps * BATCH_SIZE, 4 * len(design.X))
        rows = np.resize(self.rng.permutation(len(design.X)), count)
        if design.is_single_label:  # scikit-learn needs every class in every call of `fit`
            first_rows = np.unique(design.strata, return_index=True)[1]
            rows[: len(first_rows)] = first_rows
        inputs, source = self.inputs[rows], self.rng.integers(-1, len(masks), len(rows))
        for index, mask in enumerate(masks):
            columns, positions = design.get_columns(mask), np.flatnonzero(source == index)
            slopes = np.linalg.solve(self.build_ridge_gram(columns), self.covariances[columns])
            inputs[positions] = design.X[np.ix_(rows[positions], columns)] @ slopes
        y = design.strata[rows] if design.is_single_label else design.targets[rows].squeeze()
        weights = design.weights[rows] if np.ptp(design.weights) else None
        with config_context(assume_finite=True, skip_parameter_validation=True):
            if not hasattr(self.network, "coefs_"):
                train_steps(self.network, inputs, y, weights, 2 * self.steps, rate=0.006)
            train_steps(self.network, inputs, y, weights, self.steps, rate=0.003)
        return self.network.coefs_, self.network.intercepts_

    def build_ridge_gram(self, columns: Indices) -> np.ndarray:
        gram = self.design.gram[columns[:, None], columns]
        gram.flat[:: len(columns) + 1] += RIDGE
        return gram


class Surrogate:
    """The teacher, frozen, on one sample of rows. Rows run along the last axis, for speed.

    With many rows, it is scored on their labels. It memorises few rows, so those are mixed in
    pairs, and the targets are its own predictions from all columns.
    """

    def __init__(
        self, teacher: Teacher, parameters: Parameters, mask: Mask, rng: np.random.Generator
    ) -> None:
        self.teacher, self.design, self.rng = teacher, (design := teacher.design), rng
        (first, second), (self.first_bias, second_bias) = parameters
        # A gene of a large mask has less effect, so it takes more rows to measure.
        n_rows = max(MIN_SAMPLED_ROWS, min(120 * mask.sum(), len(design.X) // 2, MAX_SAMPLED_ROWS))
        if design.is_single_label and second.shape[1] == 1:  # one logit, as a softmax over two
            second, second_bias = second * [-0.5, 0.5], second_bias * [-0.5, 0.5]
        self.second = np.ascontiguousarray(second.T, dtype=np.float32)
        self.second_bias = second_bias.astype(np.float32)[:, None]
        self.folded = teacher.covariances @ first
        labels = design.targets
        if design.is_single_label:
            labels = np.eye(len(self.second), dtype=np.float32)[design.strata]
        rows, weights = self._sample_hard_rows(mask, labels, n_rows)
        partners = rng.permutation(len(design.X))[: len(rows)]
        label_weight = float(np.clip(np.log(len(design.X) / 5_000) / np.log(6), 0, 1))
        mixup = MIXUP * (1 - label_weight)

        def mix_rows(values: np.ndarray) -> np.ndarray:
            return (1 - mixup) * values[rows] + mixup * values[partners] if mixup else values[rows]

        self.X = np.ascontiguousarray(mix_rows(design.X).T)
        self.weights = weights / weights.mean()
        outputs = self._predict(mix_rows(teacher.inputs) @ first)
        self.targets = np.ascontiguousarray(
            label_weight * mix_rows(labels).T + (1 - label_weight) * outputs
        )
        entropy = 0
        if design.is_single_label:
            entropy = -(self.targets * np.log(self.targets + 1e-12)).sum(axis=0)
        self.min_loss = float(np.mean(entropy * self.weights))

    def activate(self, outputs: np.ndarray) -> np.ndarray:
        if not self.design.is_single_label:
            return outputs
        exponentials = np.exp(np.maximum(outputs - outputs.max(axis=0), -30))
        return exponentials / exponentials.sum(axis=0)

    def compute_losses(self, outputs: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """Return each row's cross-entropy or squared error. Outputs run along axis -2."""
        targets = self.targets[:, rows]
        if not self.design.is_single_label:
            return ((outputs - targets) ** 2).sum(axis=-2) * self.weights[rows]
        outputs = outputs - outputs.max(axis=-2, keepdims=True)
        matched = np.einsum("...ij,ij->...j", outputs, targets)
        np.exp(np.maximum(outputs, -30, out=outputs), out=outputs)  # smaller would be denormal
        return (np.log(outputs.sum(axis=-2)) - matched) * self.weights[rows]

    def _predict(self, sums: np.ndarray) -> np.ndarray:
        """Return the predictions for the first layer's weighted `sums`."""
        hidden = np.maximum(sums + self.first_bias, 0)
        return self.activate(self.second @ hidden.T + self.second_bias)

    def _sample_hard_rows(
        self, mask: Mask, labels: np.ndarray, count: int
    ) -> tuple[Indices, np.ndarray]:
        """Return about `count` rows by importance sampling, and their weights.

        A swap barely changes the loss of a row that the mask gets right, so few are drawn.
        """
        design, rng, columns = self.design, self.rng, self.design.get_columns(mask)
        rows = rng.permutation(len(design.X))[: OVERSAMPLING * count]
        if len(rows) <= count:
            return rows, design.weights[rows]
        first = np.linalg.solve(self.teacher.build_ridge_gram(columns), self.folded[columns])
        errors = self._predict(design.X[np.ix_(rows, columns)] @ first).T - labels[rows]
        probabilities = np.sqrt(np.linalg.norm(errors, axis=1) + 0.004)
        for _ in range(3):  # what the cap takes from hard rows goes to the others
            probabilities = np.minimum(probabilities * count / probabilities.sum(), 1)
        is_drawn = rng.random(len(rows)) < probabilities
        return rows[is_drawn], (design.weights[rows] / probabilities)[is_drawn].astype(np.float32)


class SurrogateState:
    """The surrogate at one mask, with the factors that give its neighbours' losses."""

    def __init__(self, surrogate: Surrogate, mask: Mask) -> None:
        self.surrogate, self.mask = surrogate, mask
        self.columns = surrogate.design.get_columns(mask)
        self.inverse = np.linalg.inv(surrogate.teacher.build_ridge_gram(self.columns))
        self.first = self.inverse @ surrogate.folded[self.columns]
        self.X = surrogate.X[self.columns]
        self.negated_inputs = -self.first.T @ self.X  # of the hidden units
        self.negated_inputs -= surrogate.first_bias[:, None]
        self.outputs = surrogate.second_bias - surrogate.second @ np.minimum(self.negated_inputs, 0)
        self.losses = surrogate.compute_losses(self.outputs)
        self.loss = float(self.losses.mean())

    def compute_swap_changes(
        self, removed: Indices, added_columns: Indices, rows: slice
    ) -> np.ndarray:
        """Return the change in the loss of each of `rows`, for each swap of two columns.

        A swap changes the first layer by a term of rank two: the unique contribution of the
        removed column, and that of the added one.
        """
        surrogate, positions = self.surrogate, np.searchsorted(self.columns, removed)
        gram, X = surrogate.design.gram, self.X[:, rows]
        overlap, unique = gram[added_columns[:, None], self.columns], self.inverse[positions]
        unique = unique / self.inverse[positions, positions][:, None]
        slopes = overlap @ self.inverse
        slopes -= unique * slopes[np.arange(len(positions)), positions][:, None]
        variances = gram[added_columns, added_columns] + RIDGE - (overlap * slopes).sum(axis=1)
        added = surrogate.folded[added_columns] - slopes @ surrogate.folded[self.columns]
        weights = np.stack([-self.first[positions], added / variances[:, None]], axis=2)
        values = np.stack([unique @ X, surrogate.X[added_columns, rows] - slopes @ X], axis=1)
        # relu(change − negated) is max(change, negated) − negated, which takes one pass.
        negated = np.ascontiguousarray(self.negated_inputs[:, rows])
        hidden = np.empty_like(negated)
        outputs = np.empty(
            (len(positions), len(surrogate.second), negated.shape[1]), dtype=np.float32
        )
        for swap in range(len(positions)):  # one at a time, which stays in the processor's cache
            np.maximum(np.matmul(weights[swap], values[swap], out=hidden), negated, out=hidden)
            np.matmul(surrogate.second, hidden, out=outputs[swap])
        outputs += surrogate.second_bias - surrogate.second @ negated
        return surrogate.compute_losses(outputs, rows) - self.losses[rows]

    def estimate_importances(self) -> np.ndarray:
        """Return each gene's approximate loss if it is removed, or gain if it is added."""
        surrogate, design, rows = self.surrogate, self.surrogate.design, slice(IMPORTANCE_ROWS)
        active, weights = self.negated_inputs[:, rows] < 0, surrogate.weights[rows]
        residuals = surrogate.activate(self.outputs[:, rows]) - surrogate.targets[:, rows]
        gradient = (surrogate.second.T @ (residuals * weights)) * active
        # A new column adds only what the mask's columns cannot predict of it.
        overlap = design.gram[self.columns]
        slopes = self.inverse @ overlap
        variances = np.maximum(design.gram.diagonal() - (overlap * slopes).sum(axis=0), 0) + RIDGE
        gradients = surrogate.X[:, rows] @ gradient.T
        gradients -= slopes.T @ gradients[self.columns]
        scores = -(gradients * (surrogate.folded - overlap.T @ self.first)).sum(axis=1) / variances
        curvature = (surrogate.second**2).sum(axis=0) * (active @ weights)
        scores[self.columns] = self.first**2 @ curvature / self.inverse.diagonal()
        return design.sum_by_gene(scores) / np.maximum(
            design.constraints.costs, design.constraints.unit_cost / 2
        )
