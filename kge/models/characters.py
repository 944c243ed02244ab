"""The characters that a model's vocabulary covers, and substitutes for those that it lacks."""

import regex
from anyascii import anyascii

from kge.models.tokenization import UNKNOWN_TOKEN, Tokenizer

_QUOTATION_MARK = regex.compile(r"[\p{Quotation_Mark}《》〈〉]")
# Romanizing a character of another script would change the name rather than its typography.
_REPLACEABLE_CHARACTER = regex.compile(r"[\p{P}\p{sc=Latn}ʻʼ−×]")


class CharacterSet:
    """Tests each character once. A model drops or invents what its vocabulary lacks."""

    def __init__(self, tokenize: Tokenizer, vocabulary: frozenset[str]) -> None:
        self._tokenize = tokenize
        self._vocabulary = vocabulary
        self._known_characters = {" "}
        self._unknown_characters: set[str] = set()

    def can_tokenize(self, text: str) -> bool:
        if self._known_characters.issuperset(text):
            return True
        new_characters = list(set(text) - self._known_characters - self._unknown_characters)
        for character, tokens in zip(new_characters, self._tokenize(new_characters), strict=True):
            is_known = UNKNOWN_TOKEN not in tokens and self._vocabulary.issuperset(tokens)
            (self._known_characters if is_known else self._unknown_characters).add(character)
        return self._known_characters.issuperset(text)

    def replace_unknown(self, text: str) -> str:
        """Return `text` with ASCII in place of unknown punctuation and Latin letters.

        NLLB has no token for most dashes and quotation marks.
        """
        return text if self.can_tokenize(text) else "".join(map(self._find_substitute, text))

    def _find_substitute(self, character: str) -> str:
        if character in self._known_characters or not _REPLACEABLE_CHARACTER.match(character):
            return character
        substitute = anyascii(character)
        if _QUOTATION_MARK.match(character) and substitute != "'":
            substitute = '"'
        return substitute if substitute and self.can_tokenize(substitute) else character
