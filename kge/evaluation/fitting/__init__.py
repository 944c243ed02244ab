"""Training the shipped confidence model. Requires the `fit` extra."""
