"""Logistic regression, for the few weights of a calibration or of a small confidence model."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def fit_logistic_regression(
    features: ArrayLike, outcomes: ArrayLike, prior_weights: ArrayLike, l2_penalty: float
) -> NDArray[np.float64]:
    """Return a weight per column of `features`, with an L2 penalty on leaving `prior_weights`."""
    from scipy import optimize, special  # Slow to import, and only fitting needs it.

    prior, targets = np.asarray(prior_weights, float), np.asarray(outcomes, float)
    inputs = np.asarray(features, float).reshape(-1, len(prior))

    def compute_loss_and_gradient(
        weights: NDArray[np.float64],
    ) -> tuple[float, NDArray[np.float64]]:
        log_odds, offset = inputs @ weights, weights - prior
        log_loss = np.sum(np.logaddexp(0, log_odds) - targets * log_odds)
        gradient = inputs.T @ (special.expit(log_odds) - targets)
        return log_loss + l2_penalty / 2 * offset @ offset, gradient + l2_penalty * offset

    solution = optimize.minimize(compute_loss_and_gradient, prior, method="BFGS", jac=True)
    return np.asarray(solution.x)
