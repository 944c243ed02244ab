"""The structure of whole names: word order, separators, and templates around a slot."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from msgspec import field

from kge.terms import Record
from kge.transliteration.tokenization import TokenizedName
from kge.transliteration.word_alignment import WordAlignment

# A template key is the lowercase source text with a tab for the slot. This one is only a slot.
EMPTY_TEMPLATE_KEY = "\t"

_MAX_TEMPLATE_WORDS = 4
_MIN_RELATIVE_FREQUENCY = 0.03
_MAX_ALTERNATIVES = 3
_MIN_SHAPE_EXAMPLES = 4
_MIN_GROUP_EXAMPLES = 12


class Layout(Record, frozen=True, array_like=True):
    """The order and separators of a name's words in the target language."""

    word_order: tuple[int, ...]  # Source word indices.
    separators: tuple[str, ...]
    probability: float


class NameTemplate(Record, frozen=True, array_like=True):
    """The target text around a slot, such as the translation of "railway station"."""

    prefix: str
    suffix: str
    probability: float


class NamePatterns(Record, frozen=True):
    # The missing probability of a shape's layouts is that of not being rendered word for word.
    layouts_by_shape: dict[str, list[Layout]] = field(name="layouts")
    # The usual target separator for each source separator.
    separators: dict[str, str]
    templates_by_key: dict[str, list[NameTemplate]] = field(name="frames")

    def get_layouts(self, name: TokenizedName, groups: Sequence[str] = ()) -> list[Layout]:
        """Return the layouts for the shape of `name`, defaulting to the source word order.

        They are those of the first of `groups` that had enough names of this shape, if any.
        """
        for key in _get_layout_keys(name, groups):
            if (layouts := self.layouts_by_shape.get(key)) is not None:
                return layouts
        separators = tuple(self.separators.get(source, source) for source in name.separators)
        # If training covered many shapes, text with an unknown shape is seldom a name.
        probability = 0.6 ** len(name.words) if len(self.layouts_by_shape) > 10 else 0.8
        return [Layout(tuple(range(len(name.words))), separators, probability)]


def iter_slots(name: TokenizedName) -> Iterator[tuple[str, int, int]]:
    """Yield the template key, start index and end index of each word range that can be a slot."""
    word_count = len(name.words)
    for start, end in combinations(range(word_count + 1), 2):
        if word_count - (end - start) <= _MAX_TEMPLATE_WORDS:
            yield "\t".join(name.get_context(start, end)).lower(), start, end


def _get_layout_keys(name: TokenizedName, groups: Sequence[str]) -> list[str]:
    shape = name.shape
    return [*(f"{shape}\t{group}" for group in groups), shape]


def train_patterns(
    alignments: Sequence[WordAlignment], layout_groups: Sequence[Sequence[str]]
) -> NamePatterns:
    """Learn patterns from `alignments`, given the `SourceName.layout_groups` of each."""
    shape_counts = Counter[str]()
    layout_counts = defaultdict[str, Counter[tuple[tuple[int, ...], tuple[str, ...]]]](Counter)
    separator_counts = defaultdict[str, Counter[str]](Counter)
    template_counts = defaultdict[str, Counter[tuple[str, str]]](Counter)
    for alignment, groups in zip(alignments, layout_groups, strict=True):
        source, target, links = alignment
        layout_keys = _get_layout_keys(source, groups)
        shape_counts.update(layout_keys)
        is_word_for_word = len(source.words) == len(target.words) == len(links)
        # A personal name, which has groups, may lose a middle name, and any name an "of".
        drops_words = len(target.words) == len(links) > 1 and (
            groups or all(word.islower() for i, word in enumerate(source.words) if i not in links)
        )
        if is_word_for_word or drops_words:
            word_order = tuple(sorted(links, key=links.__getitem__))
            for key in layout_keys:
                layout_counts[key][word_order, target.separators] += 1
        if is_word_for_word:
            for separator, replacement in zip(source.separators, target.separators, strict=True):
                separator_counts[separator][replacement] += 1
        for key, start, end in () if groups else iter_slots(source):
            if key != EMPTY_TEMPLATE_KEY and (context := alignment.get_target_context(start, end)):
                template_counts[key][context] += 1
    key_counts = Counter(
        key
        for alignment, groups in zip(alignments, layout_groups, strict=True)
        if not groups
        for key, _, _ in iter_slots(alignment.source)
        if key in template_counts
    )
    return NamePatterns(
        layouts_by_shape={
            shape: [
                Layout(*layout, probability)
                for layout, probability in select_frequent(layout_counts[shape], count)
            ]
            for shape, count in shape_counts.items()
            if count >= (_MIN_GROUP_EXAMPLES if "\t" in shape else _MIN_SHAPE_EXAMPLES)
        },
        separators={
            separator: counts.most_common(1)[0][0]
            for separator, counts in separator_counts.items()
            if counts.total() > 2
        },
        templates_by_key={
            key: [NameTemplate(*context, probability) for context, probability in frequent]
            for key, counts in template_counts.items()
            if (frequent := select_frequent(counts, key_counts[key]))
        },
    )


def select_frequent[T](counts: Counter[T], total: int) -> list[tuple[T, float]]:
    """Return the most frequent values with their discounted probabilities out of `total`."""
    return [
        (value, round((count - 0.5) / (total + 0.5), 3))
        for value, count in counts.most_common(_MAX_ALTERNATIVES)
        if count > 1 and count >= _MIN_RELATIVE_FREQUENCY * total
    ]
