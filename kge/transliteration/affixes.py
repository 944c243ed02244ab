"""Splitting generic words from names in scripts that attach them, such as 省 in 四川省."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from kge.transliteration.tokenization import TokenizedName
from kge.transliteration.word_alignment import compute_phonetic_similarity

_MAX_AFFIX_LENGTH = 24
_MIN_COUNT = 3
# The share of the names with an English word that have the affix, and its ratio to that in all.
_MIN_SHARE = 0.15
_MIN_LIFT = 3
# An affix is incomplete if one more character keeps this fraction of its occurrences.
_MAX_EXTENSION_SHARE = 0.7

# A name in English and in the target language.
NamePair = tuple[TokenizedName, TokenizedName]


class AffixSplitter:
    """Learns the prefixes and suffixes that correspond to recurring English words."""

    def __init__(self, name_pairs: Sequence[NamePair], min_length: int) -> None:
        first_words = [(english, target.words[0]) for english, target in name_pairs]
        last_words = [(english, target.words[-1][::-1]) for english, target in name_pairs]
        self._prefixes = _learn_prefixes(first_words, min_length)
        self._reversed_suffixes = _learn_prefixes(last_words, min_length)

    def split_name(self, english: TokenizedName, name: TokenizedName) -> TokenizedName:
        """Return `name` with its generic prefix and suffix as separate words."""
        words, separators = list(name.words), list(name.separators)
        if length := _match_prefix(words[-1][::-1], self._reversed_suffixes):
            stem, suffix = words[-1][:-length], words[-1][-length:]
            if _can_split(words[-1], stem, suffix, english):
                words[-1:], separators[-1:-1] = (stem, suffix), [""]
        if length := _match_prefix(words[0], self._prefixes):
            prefix, stem = words[0][:length], words[0][length:]
            if _can_split(words[0], stem, stem, english):
                words[:1], separators[1:1] = (prefix, stem), [""]
        return TokenizedName(tuple(words), tuple(separators))


def _iter_prefixes(word: str) -> Iterator[str]:
    return (word[:end] for end in range(1, min(len(word), _MAX_AFFIX_LENGTH + 1)))


def _learn_prefixes(words: Sequence[tuple[TokenizedName, str]], min_length: int) -> set[str]:
    words_by_english_word = defaultdict(list)
    for english, word in words:
        for english_word in {*map(str.lower, english.words)} if len(english.words) > 1 else ():
            words_by_english_word[english_word].append(word)
    overall_counts = Counter(prefix for _, word in words for prefix in _iter_prefixes(word))
    prefixes = set()
    for group in words_by_english_word.values():
        if len(group) >= _MIN_COUNT:
            counts = Counter(prefix for word in set(group) for prefix in _iter_prefixes(word))
            incomplete = {
                prefix[:-1]
                for prefix, count in counts.items()
                if count >= _MAX_EXTENSION_SHARE * counts[prefix[:-1]]
            }
            prefixes |= {
                prefix
                for prefix, count in counts.items()
                if count >= max(_MIN_COUNT, _MIN_SHARE * len(group))
                and count / len(group) >= _MIN_LIFT * (overall_counts[prefix] - count) / len(words)
                and len(prefix) >= min_length
                and prefix not in incomplete
            }
    return prefixes


def _match_prefix(word: str, prefixes: Collection[str]) -> int:
    """Return the length of the longest of `prefixes` in `word`, or 0 if `word` is one itself."""
    matches = (len(prefix) for prefix in _iter_prefixes(word) if prefix in prefixes)
    return 0 if word in prefixes else max(matches, default=0)


def _can_split(word: str, stem: str, second_part: str, english: TokenizedName) -> bool:
    """Reject a split inside a syllable, or one that removes a part of the transliterated name."""
    word_similarity, stem_similarity = (
        max(compute_phonetic_similarity(text, english_word) for english_word in english.words)
        for text in (word, stem)
    )
    return stem_similarity >= word_similarity and unicodedata.category(second_part[0])[0] != "M"
