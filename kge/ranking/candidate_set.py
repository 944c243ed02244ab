"""All candidates for one entity in one language."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from kge.languages.variants import get_variant_match_key
from kge.ranking.cache import GapCache, RankingCache
from kge.ranking.candidates import Candidate, sort_by_agreement
from kge.ranking.derived_aliases import derive_aliases
from kge.ranking.descriptions import build_description_candidates
from kge.ranking.name_checker import NameChecker
from kge.ranking.provenance import is_copying
from kge.ranking.settings import RankingSettings
from kge.terms import Entity, Record, SourceResult, Term, WorkItem

# The number of agreeing labels from which a copy needs no other evidence.
_MIN_LABELS_BEHIND_COPY = 3


class CandidateSet(Record, frozen=True):
    entity: Entity
    language: str
    results: Sequence[SourceResult]
    # Labels and aliases, including those that the entity already has.
    name_candidates: list[Candidate]
    description_candidates: list[Candidate]
    # Whether sources were queried for aliases, which the audit also requires.
    includes_aliases: bool
    cache: GapCache

    @property
    def masked_entity(self) -> Entity:
        """The entity without its terms in `language`, which must not be evidence for themselves."""
        return self.cache.masked_entity

    @property
    def label_candidates(self) -> list[Candidate]:
        """The names that may be proposed as the label."""
        return [
            name
            for name in self.name_candidates
            if name.has_vote_for("label") and not name.derivation_rule
        ]

    @property
    def is_label_missing(self) -> bool:
        return self.language not in self.entity.labels

    def is_unbacked_copy(self, name: Candidate) -> bool:
        """Return whether `name` repeats one or two other labels, and nothing else supports it."""
        is_copy = all(is_copying(vote.result) for vote in name.votes)
        return is_copy and 0 < self.count_equal_labels(name) < _MIN_LABELS_BEHIND_COPY

    def count_equal_labels(self, name: Candidate) -> int:
        """Return the number of other languages whose label matches `name`."""
        return self.cache.profile.language_counts.get(name.key, 0)


def group_results(work_item: WorkItem) -> dict[str, list[SourceResult]]:
    """Return the results of `work_item` for the language of each of its gaps."""
    results_by_language: dict[str, list[SourceResult]] = {
        gap.language: [] for gap in work_item.gaps
    }
    for result in work_item.results:
        results_by_language.setdefault(result.language, []).append(result)
    return results_by_language


def build_candidate_set(
    work_item: WorkItem,
    language: str,
    settings: RankingSettings,
    cache: RankingCache | None = None,
) -> CandidateSet:
    """Return the set with all of the votes that `work_item` has in `language`."""
    results = tuple(result for result in work_item.results if result.language == language)
    includes_aliases = any(
        gap.language == language and "alias" in gap.fields for gap in work_item.gaps
    )
    entity = work_item.entity
    gap_cache = (cache or RankingCache()).get_gap_cache(entity, language)
    masked_entity, checker = gap_cache.masked_entity, gap_cache.name_checker
    names = gap_cache.get_name_candidates(results, repair=settings.repair)
    if settings.repair and includes_aliases:
        names = names + derive_aliases(names, masked_entity, language)
    names = _merge_existing_names(names, entity, checker)
    descriptions = build_description_candidates(results, masked_entity, language)
    return CandidateSet(entity, language, results, names, descriptions, includes_aliases, gap_cache)


def build_label_candidate_set(
    entity: Entity,
    language: str,
    results: Iterable[SourceResult],
    settings: RankingSettings,
    cache: RankingCache,
) -> CandidateSet:
    """Return the set of a run that requests only labels, so that other fields don't affect them.

    All `results` must be in `language`.
    """
    label_results = [
        keep_label_votes(result) for result in results if not result.is_after_settlement
    ]
    gap_cache = cache.get_gap_cache(entity, language)
    names = gap_cache.get_name_candidates(label_results, repair=settings.repair)
    names = _merge_existing_names(names, entity, gap_cache.name_checker)
    return CandidateSet(entity, language, label_results, names, [], False, gap_cache)


def keep_label_votes(result: SourceResult) -> SourceResult:
    votes = [vote for vote in result.votes if vote.field == "label"]
    return result if len(votes) == len(result.votes) else replace(result, votes=tuple(votes))


def _merge_existing_names(
    names: list[Candidate], entity: Entity, checker: NameChecker
) -> list[Candidate]:
    """Add the entity's names to `names`. A matching candidate takes the existing spelling."""
    language = checker.language
    if language not in entity.labels and language not in entity.aliases:
        return names
    name_by_key = {name.key: name for name in names}
    for field in ("label", "alias"):
        for value in entity.terms(language, field):
            key = get_variant_match_key(value, language)
            name = name_by_key.get(key) or Candidate(key, value)
            if not name.existing_field:
                # An existing label is held only to the rules for an alias.
                violations = checker.find_violations(value, "alias", ())
                name_by_key[key] = replace(
                    name, value=value, violations=violations, existing_field=field
                )
    return list(name_by_key.values())


def get_terms_to_judge(candidate_set: CandidateSet) -> tuple[Term, ...]:
    """Return the valid new names by descending agreement, followed by all descriptions."""
    language = candidate_set.language
    return (
        *(
            Term(language, "label" if name.has_vote_for("label") else "alias", name.value)
            for name in sort_by_agreement(candidate_set.name_candidates)
            if not (name.violations or name.existing_field or name.derivation_rule)
        ),
        *(
            Term(language, "description", description.value)
            for description in candidate_set.description_candidates
        ),
    )
