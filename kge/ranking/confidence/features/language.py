"""Features of the target language, and of how a name relates to it."""

from functools import partial

import numpy as np

from kge.languages.codes import LANGUAGES, get_base_code
from kge.languages.scripts import is_in_script
from kge.ranking.confidence.features.arrays import MISSING, Features
from kge.ranking.confidence.features.batch import CandidateBatch
from kge.ranking.confidence.features.other_labels import compare_with_existing_label
from kge.ranking.confidence.statistics import CorpusStatistics

# WikiKGE-10's languages, which have enough training data to be told apart.
_ONE_HOT_LANGUAGES = ("ar", "de", "en", "es", "fr", "it", "ja", "ko", "ru", "zh")
_LANGUAGE_FEATURES = (
    *(f"to_{code}" for code in _ONE_HOT_LANGUAGES),
    "to_latin",
    "to_respelling",
    "language_copy_rate",
    "language_size",
)


def compute_language_features(batch: CandidateBatch, statistics: CorpusStatistics) -> Features:
    has_foreign_name = [
        bool(entry.entity.native_names)
        and not all(is_in_script(name.text, entry.language) for name in entry.entity.native_names)
        for entry in batch.candidate_sets
    ]
    pairs = zip(batch.names, batch.owners, strict=True)
    describe_language = partial(_describe_language, statistics=statistics)
    return {
        **batch.describe_distinct(batch.languages, describe_language, _LANGUAGE_FEATURES),
        **batch.expand({"has_native_name_in_other_script": np.array(has_foreign_name)}),
        "is_in_script": np.array(
            [is_in_script(name.value, owner.language) for name, owner in pairs]
        ),
        "existing_label_phonetic_similarity": compare_with_existing_label(batch),
    }


def _describe_language(code: str, statistics: CorpusStatistics) -> tuple[float, ...]:
    """Return the values of `_LANGUAGE_FEATURES`."""
    base_code = get_base_code(code)
    return (
        *(base_code == other_code for other_code in _ONE_HOT_LANGUAGES),
        LANGUAGES[code].primary_script == "Latn",
        LANGUAGES[code].respells_names,
        statistics.match_rates.get(base_code, {}).get("en", MISSING),
        statistics.label_counts.get(base_code, 0),
    )
