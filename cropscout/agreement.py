"""How well a measurement agrees with the truth."""

from collections.abc import Iterator

import numpy as np

from cropscout.arrays import Floats, Indices, Mask


def confusion(true: Indices, found: Indices, class_count: int) -> Indices:
    """Rows are the true classes."""
    cells = np.ravel(true).astype(np.int64) * class_count + np.ravel(found)
    return np.bincount(cells, minlength=class_count**2).reshape(class_count, class_count)


def accuracy(matrix: Indices) -> float:
    return float(np.trace(matrix) / matrix.sum())


def kappa(matrix: Indices) -> float:
    """Cohen's, unweighted."""
    by_chance = matrix.sum(axis=0) @ matrix.sum(axis=1) / matrix.sum() ** 2
    return float((accuracy(matrix) - by_chance) / (1 - by_chance)) if by_chance < 1 else 1.0


def concordance(x: Floats, y: Floats) -> float:
    """Lin's coefficient."""
    spread = x.var() + y.var() + (x.mean() - y.mean()) ** 2
    return float(1 - np.mean((x - y) ** 2) / spread) if spread else 1.0


def r_squared(true: Floats, found: Floats) -> float:
    return float(1 - np.mean((true - found) ** 2) / true.var())


def folds(classes: Indices, count: int) -> Iterator[Mask]:
    """For cross-validation: the samples to leave out in turn, each time of all classes alike."""
    numbers = np.argsort(np.argsort(classes, kind="stable")) % count
    return (numbers == number for number in np.unique(numbers))
