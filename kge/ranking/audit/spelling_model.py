"""What the audit knows about a language's spelling, from the names in its shipped model."""

from collections import Counter, defaultdict
from functools import cache

import regex

from kge.transliteration.model_files import TransliterationModel
from kge.transliteration.registry import load_registry

WORD = regex.compile(r"[\p{L}\p{M}]+")
_MAX_LETTERS_PER_GAP = 9


class SpellingModel:
    """The character model and the word counts of a language, all in lowercase."""

    def __init__(self, model: TransliterationModel) -> None:
        self.score_totals = model.character_model.score_totals
        self.word_counts = Counter(WORD.findall(" ".join(model.read_target_names())))
        text = f" {' '.join(self.word_counts)} "
        self._letters_by_neighbors: defaultdict[str, str] = defaultdict(str)
        trigram_counts = Counter(zip(text, text[1:], text[2:], strict=False))
        for (left, letter, right), _ in trigram_counts.most_common():
            if letter != " ":
                self._letters_by_neighbors[left + right] += letter

    def restore_letter(self, word: str) -> set[str]:
        """Return `word` with each letter that is usual between two of its letters, or at an end."""
        padded = f" {word} "
        return {
            word[:index] + letter + word[index:]
            for index in range(len(word) + 1)
            for letter in self._letters_by_neighbors.get(padded[index : index + 2], "")[
                :_MAX_LETTERS_PER_GAP
            ]
        }


@cache
def load_spelling_model(language: str) -> SpellingModel | None:
    """Return the model of `language`, or None if kge ships none."""
    models = load_registry().get_models(language)
    return SpellingModel(models[0]) if models else None
