"""The shipped models and a user's models, combined into one probability for each name."""

import hashlib
import math
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import msgspec
from cachetools import LRUCache
from rapidfuzz.distance import Levenshtein

from kge.data import load_data
from kge.errors import InputError
from kge.io.files import hash_file
from kge.languages.codes import LANGUAGES
from kge.languages.variants import convert_to_variant
from kge.terms import Entity
from kge.transliteration.certain_copies import find_certain_copy
from kge.transliteration.model_files import TransliterationModel
from kge.transliteration.prediction import NamePrediction, predict_names
from kge.transliteration.reranker import Reranker
from kge.transliteration.source_names import convert_to_training_variant
from kge.transliteration.tokenization import get_name_key

SHIPPED_DIRECTORY = Path(__file__).with_name("shipped")
RERANKER_FILE = "reranker.npz"

_MODEL_LANGUAGES: dict[str, str] = load_data("transliteration")["model_languages"]
_MAX_PREDICTIONS = 8
# More than the gaps that a run has in flight. Each entry is encoded, and takes about 400 bytes.
_MAX_CACHED_ENTITIES = 80_000
_PREDICTIONS_DECODER = msgspec.msgpack.Decoder(list[NamePrediction])
# The probability of a text relative to that of a prediction, for each edit between them.
_EDIT_PROBABILITY = 0.01


class NameScore(NamedTuple):
    log_probability: float  # On the scale of `NamePrediction.probability`.
    similarity: float  # To the closest prediction, from 0 to 1.
    # That of the least expected character, given only the characters before it.
    min_log_probability: float


class ModelRegistry:
    """A user's model has precedence, and leaves its remaining probability to the shipped one."""

    def __init__(self, custom_paths: Sequence[Path], directory: Path = SHIPPED_DIRECTORY) -> None:
        self._directory = directory
        self._shipped_paths = {path.stem: path for path in sorted(directory.glob("*.zip"))}
        self._shipped_models: dict[str, TransliterationModel] = {}
        self._requested_models: set[TransliterationModel] = set()
        self.custom_models = {path.stem: TransliterationModel(path) for path in custom_paths}
        self.languages = {*self._shipped_paths, *self.custom_models}
        self.languages |= {
            code for code in _MODEL_LANGUAGES if _MODEL_LANGUAGES[code] in self.languages
        }
        # The judge asks for the predictions that the proposer made before the translation.
        self._cache = LRUCache[bytes, bytes](_MAX_CACHED_ENTITIES)
        self._lock = threading.Lock()  # Jobs in different threads share a registry.

    @cached_property
    def custom_fingerprint(self) -> str:
        """Empty without a user's model."""
        return "".join(model.fingerprint for model in self.custom_models.values())

    @cached_property
    def fingerprint(self) -> str:
        """The reranker identifies the shipped models, because it is fitted to them."""
        return hash_file(self._directory / RERANKER_FILE)[:12] + self.custom_fingerprint

    @cached_property
    def _reranker(self) -> Reranker:
        return Reranker(self._directory / RERANKER_FILE)

    def get_models(self, language: str) -> list[TransliterationModel]:
        """Return the models for `language`, a user's first."""
        base_code = _MODEL_LANGUAGES.get(language, language)
        custom_model = self.custom_models.get(language) or self.custom_models.get(base_code)
        if base_code in self._shipped_paths and base_code not in self._shipped_models:
            self._shipped_models[base_code] = TransliterationModel(self._shipped_paths[base_code])
        return list(filter(None, (custom_model, self._shipped_models.get(base_code))))

    def preload_models(self, languages: Iterable[str]) -> None:
        """Build the models of new `languages` in two threads: NumPy and LZMA release the GIL."""
        with self._lock:
            models = dict.fromkeys(chain.from_iterable(map(self.get_models, languages)))
            new_models = [model for model in models if model not in self._requested_models]
            self._requested_models.update(new_models)
            if len(new_models) > 1:
                # This thread takes a share, because only it can reuse the memory that it frees.
                with ThreadPoolExecutor(1) as executor:
                    future = executor.submit(_preload_all, pending := iter(new_models))
                    _preload_all(pending)
                    future.result()

    def predict_names(
        self, entities: Sequence[Entity], language: str
    ) -> list[list[NamePrediction]]:
        """Return the most probable names of each entity, the best first."""
        keys = [
            hashlib.blake2b(msgspec.msgpack.encode((entity, language)), digest_size=16).digest()
            for entity in entities
        ]
        with self._lock:
            results = {key: self._cache[key] for key in keys if key in self._cache}
            missing = {
                key: entity
                for key, entity in zip(keys, entities, strict=True)
                if key not in results
            }
            outputs = [
                self._run_model(model, list(missing.values()))
                for model in self.get_models(language)
            ]
            for key, *predictions_by_model in zip(missing, *outputs, strict=True):
                predictions = _combine_predictions(predictions_by_model, language)
                results[key] = self._cache[key] = msgspec.msgpack.encode(predictions)
        return [_PREDICTIONS_DECODER.decode(results[key]) for key in keys]

    def _run_model(
        self, model: TransliterationModel, entities: Sequence[Entity]
    ) -> list[dict[str, NamePrediction]]:
        # A user's model may know exceptions, so it reads every entity.
        is_custom = model in self.custom_models.values()
        copies = [
            None if is_custom else find_certain_copy(entity, model.language) for entity in entities
        ]
        others = [entity for entity, copy in zip(entities, copies, strict=True) if not copy]
        predictions = iter(predict_names(model, self._reranker, others))
        return [{get_name_key(copy.text): copy} if copy else next(predictions) for copy in copies]

    def score_names(
        self, entities: Sequence[Entity], language: str, names: Sequence[str]
    ) -> list[NameScore | None]:
        """Score each name for its entity. The score is None if the entity has no prediction."""
        predictions = self.predict_names(entities, language)
        indices = [index for index in range(len(names)) if predictions[index]]
        scores: list[NameScore | None] = [None] * len(names)
        if indices:
            model = self.get_models(language)[-1]
            texts = [convert_to_training_variant(names[index], model.language) for index in indices]
            character_scores = model.character_model.score_names(texts)
            for index, text, total, minimum in zip(
                indices,
                texts,
                character_scores.total.tolist(),
                character_scores.minimum.tolist(),
                strict=True,
            ):
                known = {
                    get_name_key(convert_to_training_variant(other, model.language)): probability
                    for other, probability, *_ in reversed(predictions[index])
                }
                scores[index] = _score_name(get_name_key(text), known, total, minimum)
        return scores


def _preload_all(models: Iterable[TransliterationModel]) -> None:
    for model in models:
        model.preload()


def _combine_predictions(
    predictions_by_model: Sequence[dict[str, NamePrediction]], language: str
) -> list[NamePrediction]:
    combined: dict[str, NamePrediction] = {}
    for predictions in predictions_by_model:
        remainder = 1 - sum(prediction.probability for prediction in combined.values())
        for key, prediction in predictions.items():
            earlier = combined.get(key) or prediction._replace(probability=0)
            probability = earlier.probability + remainder * prediction.probability
            combined[key] = earlier._replace(probability=probability)
    best = sorted(combined.values(), key=attrgetter("probability"), reverse=True)
    return [
        prediction._replace(text=convert_to_variant(prediction.text, language))
        for prediction in best[:_MAX_PREDICTIONS]
    ]


def _score_name(
    key: str,
    probabilities_by_key: dict[str, float],
    character_score: float,
    min_character_score: float,
) -> NameScore:
    """Give a text that was not predicted a share of the remaining probability.

    Half of that goes to texts near a prediction, and half to any text that looks like a name.
    """
    total = sum(probabilities_by_key.values())
    near_share = sum(
        probability / total * _EDIT_PROBABILITY ** Levenshtein.distance(key, other_key)
        for other_key, probability in probabilities_by_key.items()
    )
    share = (near_share + math.exp(character_score)) / 2
    probability = probabilities_by_key.get(key, (1 - total) * share)
    return NameScore(
        log_probability=math.log(max(probability, 1e-30)),
        similarity=max(
            Levenshtein.normalized_similarity(key, other) for other in probabilities_by_key
        ),
        min_log_probability=min_character_score,
    )


def load_registry(directory: Path | None = None) -> ModelRegistry:
    """Return the shipped models, and those that `kge learn` wrote to `directory`."""
    archive_paths = sorted(directory.resolve().glob("*.zip")) if directory else []
    paths = tuple(path for path in archive_paths if path.stem in LANGUAGES)
    # A directory may have description models alone.
    if directory and not paths and not any(directory.glob("*.descriptions.json.gz")):
        raise InputError(f"{directory} contains no model. Use the output directory of `kge learn`.")
    return _load_registry(paths, tuple(path.stat().st_mtime_ns for path in paths))


@lru_cache(2)
def _load_registry(paths: tuple[Path, ...], mtimes_ns: tuple[int, ...]) -> ModelRegistry:
    """Cache models across jobs. `mtimes_ns` makes a retrained model load again."""
    return ModelRegistry(paths)
