"""Statistics of the target language's names: capitalization, word endings and digits."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import regex
from msgspec import field

from kge.terms import Record
from kge.transliteration.tokenization import TokenizedName, get_word_shape

ANY_WORD = " "  # The key in `ending_ratios` for a next word that has none of its own.

_INITIAL_LETTER = regex.compile(r"(?:^|(?<=[ -]))\p{L}")
_ELIDED_PREFIX = regex.compile(r"\p{L}['’]\p{Lu}")  # As in O'Brien and d'Artagnan.
_MIN_DIGIT_RATE = 0.05
_MIN_NEXT_WORD_COUNT = 15
_PSEUDOCOUNT = 3
_MAX_ENDINGS = 40
_MIN_RATIO = 1.7  # A weaker association is noise, or follows from the source word.


class OrthographyStatistics(Record, frozen=True):
    # By lowercase word, its usual form inside a name, unless that is simply capitalized.
    case_exceptions: dict[str, str] = field(name="cased")
    # The fraction of labels that are identical to the English label.
    english_label_rate: float = field(name="kept_share")
    # By the zero of each set of digits, the fraction of numbers that are written with it.
    digit_rates: dict[str, float] = field(default_factory=lambda: {"0": 1.0})
    # By what follows a word, how much that multiplies the probability of each last letter.
    ending_ratios: dict[str, dict[str, float]] = field(default_factory=dict)

    def reweight_endings(self, options: dict[str, float], next_word: str) -> dict[str, float]:
        """Shift probability to the `options` that end as words do before `next_word`.

        This selects the case in Georgian or Latvian. `next_word` is "" at the end of a name.
        """
        ratios = self.ending_ratios.get(next_word) or self.ending_ratios.get(ANY_WORD)
        if not ratios or len(options) < 2:
            return options
        weights = {text: weight * ratios.get(text[-1], 1) for text, weight in options.items()}
        scale = sum(options.values()) / sum(weights.values())
        return {text: weight * scale for text, weight in weights.items()}

    def render_number(self, number: str) -> dict[str, float]:
        """Return the probability of each way to write the decimal digits of `number`."""
        return {
            "".join(chr(ord(zero) + int(digit)) for digit in number): rate
            for zero, rate in self.digit_rates.items()
        }

    def restore_case(self, word: str, source_word: str, keeps_capital: bool) -> str:
        """Return the lowercase `word` in the case that suits it as a rendering of `source_word`.

        With `keeps_capital`, which applies to a first word and to personal names, a word that is
        usually lowercase still gets the capital of `source_word`.
        """
        if word == source_word.lower():
            return source_word
        if word == word.title():  # The script has no capitals.
            return word
        if source_word.isupper():
            return word.upper() if len(word) <= len(source_word) else _capitalize(word)
        usual_form = self.case_exceptions.get(word)
        if usual_form and not (keeps_capital and usual_form == word):
            return usual_form
        has_apostrophe = word[1:2] in {"'", "’"}
        if has_apostrophe and all(map(_ELIDED_PREFIX.match, (source_word, word.title()))):
            prefix = word[:2] if source_word[0].islower() else word[:2].upper()
            return prefix + _capitalize(word[2:])
        return word if get_word_shape(source_word) == "a" else _capitalize(word)


def train_orthography(
    names: Sequence[TokenizedName], english_label_rate: float
) -> OrthographyStatistics:
    form_counts_by_word: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name in names:
        for index, form in enumerate(name.words):
            # A first word may be capitalized only because it starts the label, so it weighs less.
            weight = 1 if index == 0 and form == _capitalize(form.lower()) else 3
            form_counts_by_word[form.lower()][form] += weight
    case_exceptions = {
        word: usual_form
        for word, form_counts in sorted(form_counts_by_word.items())
        if (usual_form := form_counts.most_common(1)[0][0]) != _capitalize(word)
    }
    return OrthographyStatistics(
        case_exceptions,
        round(english_label_rate, 3),
        _compute_digit_rates(names),
        _compute_ending_ratios(names),
    )


def _compute_ending_ratios(names: Sequence[TokenizedName]) -> dict[str, dict[str, float]]:
    bigrams = [
        (word[-1], next_word)
        for name in names
        for word, next_word in pairwise([*map(str.lower, name.words), ""])
    ]
    next_counts = Counter(next_word for _, next_word in bigrams)
    letter_counts = Counter(letter for letter, _ in bigrams)
    counts_by_next_word = defaultdict[str, Counter[str]](Counter)
    for letter, next_word in bigrams:
        is_frequent = next_counts[next_word] >= _MIN_NEXT_WORD_COUNT
        counts_by_next_word[next_word if is_frequent else ANY_WORD][letter] += 1
    ratios = defaultdict[str, dict[str, float]](dict)
    for next_word, counts in sorted(counts_by_next_word.items()):
        share = counts.total() / len(bigrams)
        for letter, letter_count in letter_counts.most_common(_MAX_ENDINGS):
            ratio = (counts[letter] + _PSEUDOCOUNT) / (share * letter_count + _PSEUDOCOUNT)
            if not 1 / _MIN_RATIO < ratio < _MIN_RATIO:
                ratios[next_word][letter] = round(ratio, 2) or 0.01
    return dict(ratios)


def _compute_digit_rates(names: Sequence[TokenizedName]) -> dict[str, float]:
    zero_counts = Counter(
        chr(ord(word[0]) - unicodedata.decimal(word[0]))
        for name in names
        for word in name.words
        if word.isdecimal()
    ) or Counter("0")
    rates = {zero: round(count / zero_counts.total(), 2) for zero, count in zero_counts.items()}
    return {zero: rate for zero, rate in rates.items() if rate >= _MIN_DIGIT_RATE}


def _capitalize(word: str) -> str:
    if word.isalpha():
        return word.capitalize()
    return _INITIAL_LETTER.sub(lambda match: match[0].title(), word)
