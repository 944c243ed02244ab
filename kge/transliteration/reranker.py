"""A small neural network, shared by all languages, that turns features into probabilities."""

from pathlib import Path

import numpy as np

from kge.transliteration.arrays import FloatArray


class Reranker:
    def __init__(self, path: Path) -> None:
        """Load an archive of matrices, one for each layer in order, with the bias as last row."""
        with np.load(path) as archive:
            self._layers = [archive[name].astype(float) for name in archive.files]

    def predict_probabilities(self, features: FloatArray) -> FloatArray:
        """Return the probability of each row. The remainder is that of none being the name."""
        values = features
        for index, layer in enumerate(self._layers):
            values = (values.clip(min=0) if index else values) @ layer[:-1] + layer[-1]
        weights = np.exp(values[:, 0].clip(max=30))
        return np.asarray(weights / (1 + weights.sum()))
