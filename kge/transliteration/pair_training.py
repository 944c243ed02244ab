"""Training the `LanguagePairParameters` of one source."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from kge.transliteration.graphone_corpus import GraphoneCorpus
from kge.transliteration.graphones import segment_pairs
from kge.transliteration.language_pair import ANY_SHAPE, LanguagePairParameters, get_origin_key
from kge.transliteration.patterns import train_patterns
from kge.transliteration.source_names import (
    COMMON_NOUN_ORIGIN,
    SourceName,
    is_in_primary_script,
    keeps_latin_names,
)
from kge.transliteration.tokenization import WordPair, decompose_letters, get_word_shape, has_han
from kge.transliteration.word_alignment import (
    MIN_TRANSLATION_SHARE,
    WordAlignment,
    is_phonetic_match,
)

# The `Segmentation.log_gain` above which a word pair is a transliteration, not a translation.
_MIN_LOG_GAIN = 1.0
_MIN_LOG_GAIN_OF_TRUSTED_PAIR = -0.3
_MIN_RATE_EXAMPLES = 20


class AlignedName(NamedTuple):
    source_name: SourceName
    alignment: WordAlignment


def train_language_pair(
    names: Sequence[AlignedName], glossary_pairs: Collection[WordPair], source: str, target: str
) -> LanguagePairParameters:
    """Train on whole `names`, and on lowercase `glossary_pairs`, which do not affect patterns."""
    alignments = [name.alignment for name in names]
    origin_counts = Counter(
        (pair, name.source_name.origin)
        for name in names
        for pair in name.alignment.word_pairs
        if not pair[0].isdecimal()
    )
    counts, origins_by_pair = Counter[WordPair](), dict[WordPair, str]()
    for (pair, origin), count in origin_counts.most_common():
        counts[pair] += count
        origins_by_pair[pair] = origins_by_pair.get(pair) or origin
    trusted_pairs = {*glossary_pairs, *filter(is_phonetic_match, counts)}
    counts.update([pair for pair in glossary_pairs if pair not in counts])
    spellable_pairs = [pair for pair in sorted(counts) if _is_spellable(pair, source, target)]
    segments_by_pair = _select_transliterations(spellable_pairs, trusted_pairs)
    transliterations = GraphoneCorpus.from_segments(
        {_decompose_pair(pair): segments for pair, segments in segments_by_pair.items()},
        {_decompose_pair(pair): origin for pair, origin in origins_by_pair.items()},
    )
    # An English label of one word is a dictionary entry, which needs no second occurrence.
    dictionary_pairs = {
        pair
        for alignment in alignments
        if source == "en" and len(alignment.source.words) == len(alignment.target.words) == 1
        for pair in alignment.word_pairs
    }
    translations = _select_translations(counts, {*dictionary_pairs, *glossary_pairs})
    counts_by_word: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for pair, count in sorted(counts.items()):
        if pair in segments_by_pair or pair in translations:
            counts_by_word[pair[0]][pair[1]] = count
    transliteration_rates, copy_rates = _compute_rates(names, segments_by_pair)
    return LanguagePairParameters(
        transliterations=transliterations,
        pair_counts=_omit_implied_counts(counts_by_word, segments_by_pair),
        unaligned_counts=_count_unaligned_words(alignments),
        transliteration_rates=transliteration_rates,
        patterns=train_patterns(alignments, [name.source_name.layout_groups for name in names]),
        copy_rates=copy_rates,
        origin_pair_counts=_select_origin_counts(origin_counts, counts_by_word),
    )


def _is_spellable(pair: WordPair, source: str, target: str) -> bool:
    """Reject numbers, other scripts, copies between Latin languages, and Han among kana."""
    word, target_word = pair
    if target_word.isdecimal() or (has_han(word) and source != "Hani"):
        return False
    is_copy = word == target_word and keeps_latin_names(target)
    return is_in_primary_script(target_word, target) and not is_copy


def _decompose_pair(pair: WordPair) -> WordPair:
    return decompose_letters(pair[0]), decompose_letters(pair[1])


def _select_transliterations(
    pairs: Sequence[WordPair], trusted_pairs: set[WordPair]
) -> dict[WordPair, Sequence[str]]:
    """Return the segments of the `pairs` that a graphone model of the `trusted_pairs` explains."""
    pairs_by_letters = {_decompose_pair(pair): pair for pair in pairs}
    segmentations = segment_pairs(
        list(pairs_by_letters),
        [letters for letters, pair in pairs_by_letters.items() if pair in trusted_pairs],
    )
    return {
        pair: segments
        for letters, (segments, log_gain) in segmentations.items()
        if (pair := pairs_by_letters[letters])
        and log_gain > (_MIN_LOG_GAIN_OF_TRUSTED_PAIR if pair in trusted_pairs else _MIN_LOG_GAIN)
    }


def _select_translations(counts: Counter[WordPair], known_pairs: set[WordPair]) -> set[WordPair]:
    """Return the `known_pairs`, copies, and the pairs that recur and explain their target word."""
    target_counts = Counter[str]()
    for (_, target_word), count in counts.items():
        target_counts[target_word] += count
    return known_pairs | {
        (word, target_word)
        for (word, target_word), count in counts.items()
        if word == target_word
        or (count > 1 and count >= MIN_TRANSLATION_SHARE * target_counts[target_word])
    }


def _omit_implied_counts(
    counts_by_word: Mapping[str, dict[str, int]], transliterations: Collection[WordPair]
) -> dict[str, dict[str, int]]:
    """Omit single transliterations, which the graphone corpus has, and words copied once."""
    explicit_counts = {
        word: {
            text: count
            for text, count in counts.items()
            if count > 1 or (word, text) not in transliterations
        }
        for word, counts in counts_by_word.items()
        if counts != {word: 1}
    }
    return {word: counts for word, counts in explicit_counts.items() if counts}


def _count_unaligned_words(alignments: Sequence[WordAlignment]) -> dict[str, int]:
    counts = Counter(
        word.lower()
        for alignment in alignments
        for index, word in enumerate(alignment.source.words)
        if index not in alignment.links
    )
    return {word: count for word, count in sorted(counts.items()) if count > 1}


def _select_origin_counts(
    origin_counts: Counter[tuple[WordPair, str]], counts_by_word: Mapping[str, dict[str, int]]
) -> dict[str, dict[str, int]]:
    """Keep common nouns, and the words that an origin renders unlike the other origins."""
    counts_by_key: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for ((word, text), origin), count in sorted(origin_counts.items()):
        if origin and text in counts_by_word.get(word, ()):
            counts_by_key[word, origin][text] = count
    selected = {}
    for (word, origin), counts in counts_by_key.items():
        [(text, count)], all_counts = counts.most_common(1), counts_by_word[word]
        is_distinctive = count / counts.total() > all_counts[text] / sum(all_counts.values()) + 0.3
        if origin == COMMON_NOUN_ORIGIN or (is_distinctive and sum(all_counts.values()) > 2):
            selected[get_origin_key(word, origin)] = dict(counts)
    return selected


def _compute_rates(
    names: Sequence[AlignedName], transliterations: Collection[WordPair]
) -> tuple[dict[str, float], dict[str, float]]:
    """Return the transliteration rates and the copy rates among the words that occur once."""
    word_counts = Counter(word for name in names for word in name.alignment.source.words)
    totals, spelled_counts, copied_counts = Counter[str](), Counter[str](), Counter[str]()
    for source_name, (source, target, links) in names:
        for index, word in enumerate(source.words):
            if word_counts[word] == 1:
                shape = get_word_shape(word)
                keys = ANY_SHAPE, shape, get_origin_key(shape, source_name.origin)
                totals.update(keys)
                pair = word.lower(), target.words[links[index]].lower() if index in links else ""
                if pair in transliterations:
                    spelled_counts.update(keys)
                elif pair[0] == pair[1]:
                    copied_counts.update(keys)
    frequent = {
        key: total
        for key, total in totals.items()
        if total > _MIN_RATE_EXAMPLES or key == ANY_SHAPE
    }
    return (
        {key: round(spelled_counts[key] / total, 2) for key, total in frequent.items()},
        {key: round(copied_counts[key] / total, 2) for key, total in frequent.items()},
    )
