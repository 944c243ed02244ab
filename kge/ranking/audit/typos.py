"""Single-edit corrections of a label, with the features that tell typing errors from respellings.

A correction comes from the entity's other names, or from the language's spelling model. "Gusav"
is improbable in German and one letter from what six languages write. "Sergei" is also one letter
from "Sergey", but it is a known German word, and the two sound the same.
"""

from collections.abc import Iterator, Sequence
from heapq import nlargest
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import Postfix, Prefix

from kge.languages.codes import LANGUAGES
from kge.languages.phonetics import get_phonetic_key, romanize_text
from kge.languages.text import extract_numbers, strip_accents
from kge.ranking.audit.references import References
from kge.ranking.audit.spelling_model import WORD, SpellingModel
from kge.terms import MAX_TERM_LENGTH, Entity

Features = dict[str, float]

_MAX_WORD_LENGTH = 30
# A word that this many voters share is an error only if the article title differs.
_CONFIRMING_VOTER_COUNT = 3
# The spelling model searches no corrections for a word that it saw this often.
_COMMON_WORD_COUNT = 10
_CONTEXT_LENGTH = 3  # The characters on each side of a word that are scored with it.
# How many of the model's corrections are compared with the other names, and how many are kept.
_SHORTLIST_LENGTH, _MAX_MODEL_CORRECTIONS = 10, 3
# The log probability that is worth as much as one percentage point of phonetic similarity.
_SIMILARITY_WEIGHT = 0.3
_EDIT_KINDS = ("dropped", "doubled", "inserted", "swapped", "replaced")


class Correction(NamedTuple):
    label: str  # The whole label, corrected.
    voters: list[str]  # The languages and sources that have the corrected word.
    features: Features


class _Span(NamedTuple):
    """A word of a label, or the whole label, with the text around it."""

    before: str
    text: str
    after: str


def find_corrections(
    label: str,
    masked_entity: Entity,
    language: str,
    model: SpellingModel | None,
    suggested_names: Sequence[tuple[str, str]] = (),
) -> list[Correction]:
    """Return the single edits that may correct `label`.

    Args:
        label: The existing label.
        masked_entity: The entity without its terms in `language`.
        language: The code of the label's language.
        model: The language's spelling model, if it has one.
        suggested_names: The (voter, name) pairs of generative sources, which count like labels.
    """
    references = References(masked_entity, language, suggested_names)
    if label.lower() in references.title_texts or len(label) > MAX_TERM_LENGTH:
        return []
    words, script = WORD.findall(label.lower()), LANGUAGES[language].primary_script
    label_features: Features = {
        "is_human": masked_entity.is_human,
        "is_latin": script == "Latn",
        "is_abjad": script in {"Arab", "Hebr"},
        "is_syllabic": script in {"Hang", "Hani"},
        "respells_names": LANGUAGES[language].respells_names,
        "has_model": model is not None,
        "has_title": bool(references.title_texts),
        "word_count": len(words),
        "voter_count": references.voter_count,
        "label_voters": references.count_voters(label.lower()),
    }
    corrections: dict[str, Correction] = {}
    # The whole label comes last, for the edits that involve a space or a hyphen.
    offsets = dict.fromkeys([*(word.span() for word in WORD.finditer(label)), (0, len(label))])
    for span in (_Span(label[:start], label[start:end], label[end:]) for start, end in offsets):
        for text, features in _correct_span(span, references, model):
            corrected = span.before + _restore_case(text, span.text, references) + span.after
            if text not in words and (key := corrected.lower()) not in corrections:
                features["corrected_label_voters"] = references.count_voters(key)
                features["corrected_label_is_title"] = key in references.title_texts
                voters = sorted(references.voters_by_text.get(text, ()))
                corrections[key] = Correction(corrected, voters, features | label_features)
    is_common_noun = masked_entity.english_label[:1].islower()
    return [
        correction
        for correction in corrections.values()
        if not is_common_noun or _applies_to_common_noun(correction, references)
    ]


def _applies_to_common_noun(correction: Correction, references: References) -> bool:
    """Return whether `correction` rests on more than a cognate or a similar word.

    Spanish "diccionario" is one letter from the Portuguese word. The spelling models saw mostly
    names, so they would also complete an ordinary word to another one.
    """
    if correction.voters:
        return not references.native_voters.isdisjoint(correction.voters)
    return not correction.features["is_dropped"]


def _correct_span(
    span: _Span, references: References, model: SpellingModel | None
) -> Iterator[tuple[str, Features]]:
    """Yield the lowercase corrections of `span`, with their features."""
    word = span.text.lower()
    if len(word) < 2 or word in references.title_texts:
        return
    is_confirmed = references.count_voters(word) >= _CONFIRMING_VOTER_COUNT
    texts = [
        text
        for text in references.find_neighbors(word)
        if (not is_confirmed or text in references.title_texts)
        and extract_numbers(text) == extract_numbers(word)
    ]
    edits = [] if is_confirmed else sorted(_generate_edits(word, model))
    if not (texts or edits):
        return
    scores = _score_spellings([word, *texts, *edits], span, model)
    texts += nlargest(
        _MAX_MODEL_CORRECTIONS,
        nlargest(_SHORTLIST_LENGTH, edits, key=scores.__getitem__),
        key=lambda text: scores[text] + _SIMILARITY_WEIGHT * references.get_sound_similarity(text),
    )
    word_features: Features = {
        "length": len(word),
        "has_inner_capital": span.text[1:] != word[1:] and not span.text.isupper(),
        "is_lowercase": span.text.islower(),
        "is_uppercase": span.text.isupper(),
        "word_voters": references.count_voters(word),
        "word_frequency": model.word_counts[word] if model else 0,
        "log_probability": scores[word] / len(word),
    }
    spelling_similarity = references.get_spelling_similarity(word)
    sound_similarity = references.get_sound_similarity(word)
    for text in dict.fromkeys(texts):
        features = word_features | _describe_edit(word, text)
        features |= {
            "correction_voters": references.count_voters(text),
            "correction_voter_ratio": references.count_voters(text) / (references.voter_count + 1),
            "correction_in_title": text in references.title_texts,
            "correction_frequency": model.word_counts[text] if model else 0,
            "log_probability_gain": scores[text] - scores[word],
            "log_probability_lead": scores[text] - max(scores.values()),
            "spelling_similarity": references.get_spelling_similarity(text),
            "sound_similarity": references.get_sound_similarity(text),
        }
        features["spelling_gain"] = features["spelling_similarity"] - spelling_similarity
        features["sound_gain"] = features["sound_similarity"] - sound_similarity
        yield text, features


def _generate_edits(word: str, model: SpellingModel | None) -> set[str]:
    """Return the words that become the rare `word` if a letter is doubled, swapped or dropped."""
    is_common = model is not None and model.word_counts[word] >= _COMMON_WORD_COUNT
    if is_common or len(word) > _MAX_WORD_LENGTH or not WORD.fullmatch(word):
        return set()
    edits = model.restore_letter(word) if model else set()
    for index, (first, second) in enumerate(pairwise(word)):
        edits.add(word[:index] + (first if first == second else second + first) + word[index + 2 :])
    return edits


def _score_spellings(
    texts: list[str], span: _Span, model: SpellingModel | None
) -> dict[str, float]:
    """Return the log probability of each of `texts` in place of `span`, or 0 without a model."""
    if not model:
        return dict.fromkeys(texts, 0)
    left, right = span.before[-_CONTEXT_LENGTH:], span.after[:_CONTEXT_LENGTH]
    scores = model.score_totals([left + text + right for text in texts])
    return dict(zip(texts, scores.tolist(), strict=True))


def _describe_edit(word: str, correction: str) -> Features:
    """Return the features of the error that turns `correction` into `word`."""
    index = Prefix.similarity(word, correction)
    letter = max(word, correction, key=len)[index]
    is_repeated = letter == word[index - 1 : index]
    if len(word) < len(correction):
        kind = "dropped"
    elif len(word) > len(correction):
        kind = "doubled" if is_repeated else "inserted"
    else:
        kind = "replaced" if word[index + 1 :] == correction[index + 1 :] else "swapped"
    return {
        **{f"is_{name}": name == kind for name in _EDIT_KINDS},
        "edit_index": index,
        "letters_after_edit": max(len(word), len(correction)) - index - 1,
        "is_repeated_letter": is_repeated,
        "is_vowel": romanize_text(letter) in {*"aeiouyw"},
        "is_letter": bool(WORD.match(letter)),
        "is_accent_only": strip_accents(word) == strip_accents(correction),
        "is_same_sound": get_phonetic_key(word) == get_phonetic_key(correction),
    }


def _restore_case(text: str, original: str, references: References) -> str:
    """Return the lowercase `text` in the letter case of `original`, which it corrects."""
    if original.isupper() and text.upper().lower() == text:  # "ß" has no capital of its own.
        return text.upper()
    prefix_length = Prefix.similarity(text, original.lower())
    if not prefix_length:
        own_case = text if original.islower() or text[0] == "ß" else text.capitalize()
        return references.spelling_by_text.get(text, own_case)
    suffix_length = Postfix.similarity(text[prefix_length:], original.lower()[prefix_length:])
    middle = text[prefix_length : len(text) - suffix_length]
    return original[:prefix_length] + middle + original[len(original) - suffix_length :]
