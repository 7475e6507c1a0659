"""Logistic regression with a bias for each relation, bent by a rising curve."""

from __future__ import annotations

from typing import Any

import numpy as np

_PULL = 2.0
_BENDS = np.array([-np.inf, -2, -1, 0, 1, 2, np.inf])
STRAIGHT = np.array([0.0, 1, 1, 1, 1, 1, 1])
_CURVE_PULL = 5.0
_LIMIT = 0.998  # no sample of this size supports more certainty


def logistic(
    features: np.ndarray, relations: np.ndarray | int, weights: np.ndarray, biases: np.ndarray, curve: np.ndarray
) -> np.ndarray:
    """The probability of each row, under what `fit_logistic` gave."""
    logits = (features * weights).sum(1) + biases[relations]
    return _LIMIT * _sigmoid((_bent(logits) * curve).sum(1))


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def _bent(logits: np.ndarray) -> np.ndarray:
    """A constant, then each logit's part between each two knots: [n, knots]. The parts add up to the logit."""
    parts = np.clip(logits[:, None], _BENDS[:-1], _BENDS[1:]) - np.clip(0, _BENDS[:-1], _BENDS[1:])
    return np.column_stack([np.ones(len(logits)), parts])


def _regress(
    features: Any, truth: np.ndarray, importance: np.ndarray, centre: np.ndarray, pull: np.ndarray, floors: np.ndarray
) -> np.ndarray:
    """Weighted logistic regression on a matrix, dense or sparse: weights above `floors`, pulled towards `centre`."""
    from scipy.optimize import Bounds, minimize

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logits = features @ point
        misfit = np.sum(importance * (np.logaddexp(0, logits) - truth * logits))
        gradient = features.T @ (importance * (_sigmoid(logits) - truth))
        return misfit + np.sum(pull * (point - centre) ** 2) / 2, gradient + pull * (point - centre)

    return minimize(loss, centre, jac=True, method="L-BFGS-B", bounds=Bounds(floors), options={"maxiter": 200}).x


def fit_logistic(
    features: np.ndarray,
    relations: np.ndarray,
    truth: np.ndarray,
    importance: np.ndarray,
    num_relations: int,
    default: np.ndarray,
    rising: np.ndarray,
) -> dict[str, Any]:
    """A linear fit with a bias for each relation, then a rising curve that corrects its shape.

    Weights stay near `default` when examples are few, and those marked `rising` are never negative.
    """
    from scipy import sparse

    matrix = sparse.hstack([sparse.csr_array(features), sparse.eye_array(num_relations).tocsr()[relations]]).tocsr()
    centre = np.concatenate([default, np.zeros(num_relations)])
    pull = np.full(len(centre), _PULL)
    pull[np.flatnonzero((features == 1).all(0))] /= 20  # the intercept
    point = _regress(matrix, truth, importance, centre, pull, np.where(np.pad(rising, (0, num_relations)), 0, -np.inf))
    floors = np.where(STRAIGHT, 0.1, -np.inf)
    curve = _regress(_bent(matrix @ point), truth, importance, STRAIGHT, np.full(len(floors), _CURVE_PULL), floors)
    return {"weights": point[: len(default)], "biases": point[len(default) :], "curve": curve}
