"""Aligning the labels and aliases of each entity across languages (Amaral et al., 2022)."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, combinations

from kge.align.batching import batch_by_weight
from kge.align.filtering import NameFilter
from kge.align.matchers import MATCHERS, boost_by_margin
from kge.align.records import CountCallback, EntityNames, LanguagePairSummary, NamePair
from kge.align.scorers import BASELINE_SCORERS, create_scorer
from kge.align.scorers.base import Matrix
from kge.align.settings import DEFAULT_THRESHOLDS, AlignmentMethod
from kge.graph.filtering import deduplicate_entities
from kge.graph.inputs import Input
from kge.graph.reader import EntityReader, create_empty_input_error
from kge.terms import Entity

# Scoring is quadratic in the number of names, and in the number of words per name.
MAX_NAMES_PER_LANGUAGE = 500
MAX_NAME_LENGTH = 1_000  # Wikidata allows 250.
_NAMES_PER_BATCH = 4096


class LabelAligner:
    """Aligns the names of each input entity, and keeps the counts of a `LabelAlignment`."""

    def __init__(
        self, method: AlignmentMethod, languages: Sequence[str], name_filter: NameFilter
    ) -> None:
        self._method = method
        self._filter = name_filter
        self._scorer = create_scorer(method)
        self._threshold = method.get_threshold(default=DEFAULT_THRESHOLDS[method.scorer].labels)
        self._counts_by_languages = {pair: Counter[str]() for pair in combinations(languages, 2)}
        self.entity_count = 0
        self.skip_counts = Counter[str]()  # By reason.
        self.skip_examples: dict[str, str] = {}  # The first notice of each kind.

    def align_entities(
        self, inputs: Sequence[Input], limit: int | None, on_progress: CountCallback | None
    ) -> Iterator[tuple[EntityNames, list[NamePair]]]:
        """Yield the compared names and the aligned pairs of each entity and language pair."""
        entities = self._read_entities(inputs, limit, on_progress)
        all_names = chain.from_iterable(map(self._iter_names, entities))
        for batch in batch_by_weight(all_names, lambda names: names.name_count, _NAMES_PER_BATCH):
            groups = [
                (list(names.fields_by_source_name), list(names.fields_by_target_name))
                for names in batch
            ]
            for names, similarities in zip(batch, self._scorer(groups), strict=True):
                pairs = self._match_names(names, similarities)
                self._update_counts(names, similarities, len(pairs))
                yield names, pairs

    def get_summaries(self) -> tuple[LanguagePairSummary, ...]:
        return tuple(
            LanguagePairSummary(source, target, **counts)
            for (source, target), counts in self._counts_by_languages.items()
        )

    def _read_entities(
        self, inputs: Sequence[Input], limit: int | None, on_progress: CountCallback | None
    ) -> Iterator[Entity]:
        for item in deduplicate_entities(EntityReader(inputs, limit)):
            if isinstance(item, Entity):
                self.entity_count += 1
                if on_progress:
                    on_progress(self.entity_count)
                yield item
            else:
                self.skip_counts[item.kind] += 1
                self.skip_examples.setdefault(item.kind, item.detail)
        if not self.entity_count:
            raise create_empty_input_error([input_.name for input_ in inputs], self.skip_examples)

    def _iter_names(self, entity: Entity) -> Iterator[EntityNames]:
        if skip_reason := self._filter.get_skip_reason(entity):
            self.skip_counts[skip_reason] += 1
            return
        for languages in self._counts_by_languages:
            sources, targets = (self._filter.select_names(entity, code) for code in languages)
            if max(len(sources), len(targets)) > MAX_NAMES_PER_LANGUAGE:
                self.skip_counts[f"over {MAX_NAMES_PER_LANGUAGE} names in a language"] += 1
            elif any(len(name) > MAX_NAME_LENGTH for name in (*sources, *targets)):
                self.skip_counts[f"a name of over {MAX_NAME_LENGTH:,} characters"] += 1
            elif sources and targets:
                yield EntityNames(entity.id, languages, sources, targets)

    def _match_names(self, names: EntityNames, similarities: Matrix) -> list[NamePair]:
        if self._method.scorer == "main-labels" and not names.has_both_labels:
            return []
        uses_raw_scores = self._method.paper or self._method.scorer in BASELINE_SCORERS
        scores = similarities if uses_raw_scores else boost_by_margin(similarities)
        sources, targets = list(names.fields_by_source_name), list(names.fields_by_target_name)
        return [
            NamePair(
                entity=names.entity_id,
                source=sources[row],
                target=targets[column],
                score=round(float(scores[row, column]), 3),
                source_language=names.languages[0],
                target_language=names.languages[1],
                source_field=names.fields_by_source_name[sources[row]],
                target_field=names.fields_by_target_name[targets[column]],
            )
            for row, column in MATCHERS[self._method.matcher](scores, self._threshold)
        ]

    def _update_counts(self, names: EntityNames, similarities: Matrix, pair_count: int) -> None:
        counts = self._counts_by_languages[names.languages]
        counts.update(entities=1, pairs=pair_count, unmatched=names.name_count - 2 * pair_count)
        if names.has_both_labels:
            # The labels are row 0 and column 0.
            max_similarity = max(similarities[0].max(), similarities[:, 0].max())
            counts.update(labelled=1, labels_not_best=int(similarities[0, 0] < max_similarity))
