"""Vectors of texts and of entities, for the linker and the completion model."""

from collections.abc import Sequence
from itertools import batched, chain

import numpy as np

from kge.languages.codes import MUL
from kge.models.encoder import Encoder, EncoderSettings, Vectors
from kge.terms import Entity

_TEXTS_PER_CALL = 20_000


class Embedder:
    """Encodes each distinct text once. The sample size of an evaluation bounds their number."""

    def __init__(self, model: str) -> None:
        self._encoder = Encoder(EncoderSettings(model=model))
        self._encoder.load()
        self._vectors_by_text = {"": np.zeros_like(self._encoder.embed_texts(["."])[0])}

    def embed_texts(self, texts: Sequence[str]) -> Vectors:
        """Return a unit vector for each text, or a zero vector for an empty one."""
        new_texts = sorted(set(texts) - self._vectors_by_text.keys())
        for batch in batched(new_texts, _TEXTS_PER_CALL):
            self._vectors_by_text.update(zip(batch, self._encoder.embed_texts(batch), strict=True))
        dimension = len(self._vectors_by_text[""])
        return np.array([self._vectors_by_text[text] for text in texts]).reshape(-1, dimension)

    def embed_entities(self, entities: Sequence[Entity], languages: Sequence[str]) -> Vectors:
        """Return the vectors of the entities' texts, indexed by entity and then by language."""
        texts = ([get_entity_text(entity, code) for code in languages] for entity in entities)
        vectors = self.embed_texts(list(chain.from_iterable(texts)))
        return vectors.reshape(len(entities), len(languages), vectors.shape[1])


def get_entity_text(entity: Entity, language: str) -> str:
    """Return the label and description in `language`, or an empty string if it has neither."""
    label = entity.labels.get(language) or entity.labels.get(MUL)
    return ", ".join(filter(None, (label, entity.descriptions.get(language))))
