"""The naming rule: the nearest species' mean, once what varies within a species is evened out."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cropscout.agreement import folds
from cropscout.arrays import Floats, Indices
from cropscout.crops import NAMING_VIEWS

SHRINKAGE = 0.3
PRIOR = 0.5  # in species; it keeps the centre off the mean of a lone one
RUNNER_UP_SHARE = 0.5
FOLDS = 8


@dataclass(frozen=True)
class Rule:
    centre: Floats
    whitening: Floats
    prototypes: Floats  # (features, classes), each of length 1

    @classmethod
    def fit(cls, features: Floats, classes: Indices) -> Self:
        """`features` has shape (examples, views, features). Every class must have an example."""
        means = np.stack([features[classes == n].mean(axis=(0, 1)) for n in np.unique(classes)])
        spread = (features - means[classes, None]).reshape(-1, features.shape[2])
        variances, axes = np.linalg.eigh(spread.T @ spread / len(spread))
        # Few examples show only a few of the ways to vary, so the rest get a like share.
        floor = SHRINKAGE * variances.sum() / min(len(variances), len(features)) + 1e-9
        whitening = axes / np.sqrt(variances.clip(0) / floor + 1)
        centre = means.sum(axis=0) / (len(means) + PRIOR)
        return cls(centre, whitening, _unit((means - centre) @ whitening).T)

    def scores(self, features: Floats) -> Floats:
        """Cosines, less a share of the runner-up's: a stranger is often near several species."""
        cosines = _unit((features - self.centre) @ self.whitening) @ self.prototypes
        runner_up = np.sort(np.pad(cosines, ((0, 0), (0, 2))), axis=1)[:, -2:-1]
        return np.asarray(cosines - RUNNER_UP_SHARE * runner_up)


def unseen_scores(features: Floats, classes: Indices) -> Floats:
    """Each example's scores from a rule that was fitted without it. Each class needs two."""
    scores = np.empty((len(classes), classes.max() + 1))
    for held in folds(classes, FOLDS):
        rule = Rule.fit(features[~held], classes[~held])
        scores[held] = np.mean([rule.scores(features[held, n]) for n in range(NAMING_VIEWS)], 0)
    return scores


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-9))
