"""Converting the paper's released answers into source results."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from kge.errors import InputError
from kge.evaluation.benchmark_files import (
    GPT_VERSIONS,
    LANGUAGES,
    ExistingNames,
    Prediction,
    Predictions,
    get_existing_path,
    get_gpt_path,
    get_mnta_path,
    read_existing,
    read_predictions,
    to_wikidata_language,
)
from kge.graph.masking import mask_for_evaluation
from kge.terms import Entity, Gap, SourceResult, Vote, WorkItem

# The paper released only the sum of its NLLB and search votes, so they form a single source.
_POOLED_SOURCE = "m-nta"


def find_languages(names_directory: Path) -> list[str]:
    """Return the benchmark languages that have recorded answers in `names_directory`."""
    languages = [
        language
        for language in LANGUAGES
        if any(get_mnta_path(names_directory, language, gpt).exists() for gpt in GPT_VERSIONS)
    ]
    if not languages:
        raise InputError(
            f"{names_directory} is not WikiKGE-10's `names` directory: it has no m-nta/with_gpt-4."
        )
    return languages


def add_source_terms(work_item: WorkItem, entity: Entity) -> WorkItem:
    """Add what `entity` has in other languages to a recorded `work_item`."""
    recorded, masked = work_item.entity, mask_for_evaluation(entity, [work_item.gaps[0].language])
    merged = replace(
        masked, labels=masked.labels | recorded.labels, aliases=masked.aliases | recorded.aliases
    )
    return replace(work_item, entity=merged)


def load_recorded_work_items(
    names_directory: Path,
    language: str,
    *,
    include_existing: bool,
    gpt_versions: Sequence[str] = GPT_VERSIONS,
    additional_ids: Iterable[str] = (),
) -> list[WorkItem]:
    """Return a work item per entity, with the pooled result first and then one per GPT version.

    Gold files are never read, and Wikidata's names only if `include_existing`. The entities of
    `additional_ids` get a work item even if nothing was recorded for them.
    """
    if unknown_versions := set(gpt_versions).difference(GPT_VERSIONS):
        raise InputError(
            f"Unknown GPT version {min(unknown_versions)!r}. Choose from {', '.join(GPT_VERSIONS)}."
        )
    mnta_by_version = {
        version: read_predictions(path)
        for version in gpt_versions
        if (path := get_mnta_path(names_directory, language, version)).exists()
    }
    if not mnta_by_version:
        raise InputError(
            f"{names_directory} has no M-NTA predictions in {language} for "
            f"{', '.join(gpt_versions)}. Pass WikiKGE-10's `names` directory."
        )
    gpt_by_version = {
        version: read_predictions(path)
        for version in mnta_by_version
        if (path := get_gpt_path(names_directory, language, version)).exists()
    }
    existing_by_id = (
        read_existing(get_existing_path(names_directory, language)) if include_existing else {}
    )
    entity_ids = set(additional_ids).union(
        existing_by_id, *mnta_by_version.values(), *gpt_by_version.values()
    )
    code = to_wikidata_language(language)
    return [
        WorkItem(
            _create_entity(entity_id, code, existing_by_id.get(entity_id)),
            (Gap(code, ("label", "alias")),),
            tuple(_iter_results(entity_id, code, mnta_by_version, gpt_by_version)),
        )
        for entity_id in sorted(entity_ids)
    ]


def _iter_results(
    entity_id: str,
    language: str,
    mnta_by_version: Mapping[str, Predictions],
    gpt_by_version: Mapping[str, Predictions],
) -> Iterator[SourceResult]:
    pooled_votes = _iter_pooled_votes(entity_id, language, mnta_by_version, gpt_by_version)
    yield SourceResult(_POOLED_SOURCE, "mt", language, tuple(pooled_votes))
    for version, predictions in gpt_by_version.items():
        votes = (_create_vote(language, answer) for answer in predictions.get(entity_id, ()))
        yield SourceResult(version, "llm", language, tuple(votes))


def _iter_pooled_votes(
    entity_id: str,
    language: str,
    mnta_by_version: Mapping[str, Predictions],
    gpt_by_version: Mapping[str, Predictions],
) -> Iterator[Vote]:
    """Yield the M-NTA votes, less the one vote that each sum includes for a GPT answer."""
    selected_by_name: dict[str, tuple[int, Prediction]] = {}
    for version, predictions in mnta_by_version.items():
        gpt_names = {answer.name for answer in gpt_by_version.get(version, {}).get(entity_id, ())}
        for prediction in predictions.get(entity_id, ()):
            gpt_vote_count = int(prediction.name in gpt_names)
            # Prefer a version without a GPT vote: its `is_from_label` is that of the other voters.
            if (
                prediction.name not in selected_by_name
                or gpt_vote_count < selected_by_name[prediction.name][0]
            ):
                selected_by_name[prediction.name] = gpt_vote_count, prediction
    for gpt_vote_count, prediction in selected_by_name.values():
        yield from [_create_vote(language, prediction)] * (int(prediction.score) - gpt_vote_count)


def _create_vote(language: str, prediction: Prediction) -> Vote:
    return Vote(language, "label" if prediction.is_from_label else "alias", prediction.name)


def _create_entity(entity_id: str, language: str, existing: ExistingNames | None) -> Entity:
    if existing is None:
        return Entity(entity_id)
    names_with_label_flag = list(zip(existing.values, existing.primary, strict=False))
    label = next((name for name, is_label in names_with_label_flag if is_label), None)
    aliases = [name for name, _ in names_with_label_flag]
    if label:
        aliases.remove(label)
    return Entity(entity_id, {language: label} if label else {}, aliases={language: tuple(aliases)})
