"""The names that other languages and sources have for an entity, as evidence on a spelling."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

from kge.languages.codes import LANGUAGES, get_base_code
from kge.languages.phonetics import get_phonetic_key, romanize_text
from kge.languages.titles import get_article_name
from kge.ranking.audit.spelling_model import WORD
from kge.terms import Entity


class References:
    """The words and whole names of an entity, in lowercase, each with the voters that have it.

    A voter is a language with its variants, the language's own Wikipedia, a statement or a source.
    """

    def __init__(
        self, masked_entity: Entity, language: str, suggested_names: Sequence[tuple[str, str]]
    ) -> None:
        """Collect the names of `masked_entity` and the (voter, name) pairs of sources."""
        article_name = get_article_name(masked_entity, language) or ""
        self.title_texts = {article_name.lower(), *WORD.findall(article_name.lower())} - {""}
        # The voters whose names are in `language` itself.
        self.native_voters = {
            LANGUAGES[language].site_id,
            get_base_code(language),
            *(voter for voter, _ in suggested_names),
        }
        voters_by_name = defaultdict(set)
        for voter, name in (
            (LANGUAGES[language].site_id, article_name),
            *((get_base_code(code), label) for code, label in masked_entity.labels.items()),
            *((native.property, native.text) for native in masked_entity.native_names),
            *suggested_names,
        ):
            voters_by_name[name].add(voter)
        voters_by_name.pop("", None)
        self.voter_count = len(set().union(*voters_by_name.values()))
        self.voters_by_text: defaultdict[str, set[str]] = defaultdict(set)
        self.spelling_by_text: dict[str, str] = {}
        for name, voters in voters_by_name.items():
            for text in (name, *WORD.findall(name)):
                self.voters_by_text[text.lower()] |= voters
                self.spelling_by_text.setdefault(text.lower(), text)

    def count_voters(self, text: str) -> int:
        return len(self.voters_by_text.get(text, ()))

    def find_neighbors(self, text: str) -> list[str]:
        """Return the words and names that are a single edit away from `text`."""
        matches = process.extract(
            text, list(self.voters_by_text), scorer=OSA.distance, score_cutoff=1, limit=None
        )
        return [neighbor for neighbor, distance, _ in matches if distance]

    def get_spelling_similarity(self, word: str) -> float:
        """Return the similarity, from 0 to 100, of `word` to the closest word, both romanized."""
        return _get_best_ratio(romanize_text(word), self._romanized_words)

    def get_sound_similarity(self, word: str) -> float:
        """Return the similarity, from 0 to 100, of the phonetic key of `word` to the closest."""
        return _get_best_ratio(get_phonetic_key(word), self._phonetic_keys)

    @cached_property
    def _romanized_words(self) -> list[str]:
        return list({romanize_text(text) for text in self.voters_by_text if " " not in text})

    @cached_property
    def _phonetic_keys(self) -> list[str]:
        return list(set(map(get_phonetic_key, self._romanized_words)))


def _get_best_ratio(text: str, choices: list[str]) -> float:
    match = process.extractOne(text, choices, scorer=fuzz.ratio)
    return match[1] if match else 0
