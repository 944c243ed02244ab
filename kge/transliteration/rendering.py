"""Joining the predicted words of one source label into whole names."""

import math
from collections.abc import Iterator, Sequence
from operator import itemgetter

from kge.transliteration.decoder import ProbabilityByText
from kge.transliteration.orthography import ANY_WORD, OrthographyStatistics
from kge.transliteration.patterns import EMPTY_TEMPLATE_KEY, iter_slots
from kge.transliteration.source_labels import SourceLabel
from kge.transliteration.tokenization import TokenizedName, get_word_shape

_BEAM_SIZE = 6
_MIN_BEAM_RATIO = 0.02  # To the probability of the best text in the beam.
# The support of a word that no other source label predicts.
_BASE_SUPPORT = 0.15

# Texts with their probabilities, in descending order.
_Beam = list[tuple[str, float]]


class LabelRenderer:
    """Renders a label, or a range of its words, by beam search in each of its layouts."""

    def __init__(
        self,
        label: SourceLabel,
        other_supports: Sequence[dict[str, float]],
        orthography: OrthographyStatistics,
    ) -> None:
        """`other_supports` has the result of `compute_support` for each other source label."""
        self._label, self._name, self._orthography = label, label.source_name.name, orthography
        self._slots: dict[tuple[int, int, str], ProbabilityByText] = {}
        self._inflected_words: dict[tuple[int, str, bool], _Beam] = {}
        self._word_options = [
            _reweight_options(word.options, other_supports) for word in label.word_predictions
        ]

    def render_words(self) -> ProbabilityByText:
        return self._render_range(0, len(self._name.words), "", is_slot=False)

    def render_slot(self, start: int, end: int, suffix: str) -> ProbabilityByText:
        """Render `words[start:end]` as the slot of a template that continues with `suffix`."""
        key = start, end, "".join(TokenizedName.from_text(suffix.lower()).words[:1])
        if key not in self._slots:
            self._slots[key] = self._render_range(*key, is_slot=True)
        return self._slots[key]

    def iter_templated_names(self, *, is_person: bool) -> Iterator[tuple[str, float]]:
        """Yield the text and probability from every template that matches the label.

        Martin Lake is not a lake, and the abbey Cluny III has no regnal number.
        """
        words = self._name.words
        for key, start, end in (
            () if self._label.source_name.is_personal_name else iter_slots(self._name)
        ):
            templates = key != EMPTY_TEMPLATE_KEY and self._label.patterns.templates_by_key.get(key)
            if templates and (
                is_person or "II" not in map(get_word_shape, words[:start] + words[end:])
            ):
                for template in templates:
                    for text, probability in self.render_slot(start, end, template.suffix).items():
                        yield (
                            template.prefix + text + template.suffix,
                            template.probability * probability,
                        )

    def _render_range(
        self, start: int, end: int, next_word: str, *, is_slot: bool
    ) -> ProbabilityByText:
        source_name = self._label.source_name
        name = self._name.slice_words(start, end) if is_slot else self._name
        layouts = self._label.patterns.get_layouts(name, source_name.layout_groups)
        # A template's probability already accounts for slots that are not word for word.
        total = sum(layout.probability for layout in layouts) if is_slot else 1
        texts: ProbabilityByText = {}
        for layout in layouts:
            order = layout.word_order
            beam = [(layout.separators[0], layout.probability / total)]
            for index, separator in zip(order, layout.separators[1:], strict=True):
                words = self._inflect_word(
                    start + index,
                    next_word if index == order[-1] else ANY_WORD,
                    index == order[0] or source_name.is_personal_name,
                )
                beam = _extend_beam(beam, words, separator)
            texts = dict(beam) | texts
        return texts

    def _inflect_word(self, index: int, next_word: str, keeps_capital: bool) -> _Beam:
        """Return the options of word `index`, capitalized, and weighted to suit `next_word`."""
        key = index, next_word, keeps_capital
        if key not in self._inflected_words:
            orthography, source_word = self._orthography, self._name.words[index]
            options = orthography.reweight_endings(self._word_options[index], next_word)
            self._inflected_words[key] = [
                (orthography.restore_case(text, source_word, keeps_capital), weight)
                for text, weight in sorted(options.items(), key=itemgetter(1), reverse=True)
            ]
        return self._inflected_words[key]


def _extend_beam(beam: _Beam, words: _Beam, separator: str) -> _Beam:
    if not (beam and words):
        return []
    min_probability = _MIN_BEAM_RATIO * beam[0][1] * words[0][1]
    extended = [
        (prefix + word + separator, probability)
        for prefix, prefix_probability in beam
        for word, word_probability in words
        if (probability := prefix_probability * word_probability) > min_probability
    ]
    extended.sort(key=itemgetter(1), reverse=True)
    return extended[:_BEAM_SIZE]


def compute_support(label: SourceLabel) -> dict[str, float]:
    """Return how strongly any word of `label` predicts each target word."""
    support: dict[str, float] = {}
    for word in label.word_predictions:
        for text, probability in word.options.items():
            support[text] = max(support.get(text, 0), label.weight * math.sqrt(probability))
    return support


def _reweight_options(
    options: ProbabilityByText, other_supports: Sequence[dict[str, float]]
) -> ProbabilityByText:
    """Shift probability to the `options` that other labels support, preserving the total.

    Labels complement each other: Russian determines the vowels, and English whether a letter is
    H or G.
    """
    if not other_supports or len(options) < 2:
        return options
    weights = {
        text: probability * (_BASE_SUPPORT + sum([other.get(text, 0) for other in other_supports]))
        for text, probability in options.items()
    }
    scale = sum(options.values()) / sum(weights.values())
    return {text: weight * scale for text, weight in weights.items()}
