"""Examples made by hiding the labels of a corpus."""

import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from kge.evaluation.examples import get_hidden_term, keep_languages, thin_entity
from kge.evaluation.fitting.runs import Example
from kge.graph.masking import mask_for_evaluation, mask_terms
from kge.languages.codes import LANGUAGES
from kge.languages.variants import has_script_variants
from kge.ranking.confidence.features.copying import has_regnal_number
from kge.terms import Entity, Gap, WorkItem

# The number of target languages per entity. Entities that are rare in the corpus get more.
_TARGET_COUNT, _COMMON_NOUN_TARGET_COUNT, _COMPLETE_ITEM_TARGET_COUNT = 1, 2, 3
_RULER_TARGET_COUNT = 12
_MAX_LOG_LABEL_COUNT = 3


def is_complete_item(entity: Entity) -> bool:
    """Return whether `entity` has what only a current dump has: name statements or variants."""
    has_variant = any("-" in code for code in entity.labels)
    return bool(entity.native_names or (entity.sitelinks and has_variant))


def generate_hidden_examples(
    entities: Sequence[Entity], is_unseen: Callable[[Entity, str], bool], rng: random.Random
) -> Iterator[Example]:
    """Hide labels in languages for which the learned models have not seen the entity."""
    label_counts = Counter(code for entity in entities for code in entity.labels)
    # These would get few examples, since their items usually have many labels.
    rare_languages = {
        code
        for code, count in label_counts.items()
        if code in LANGUAGES
        and LANGUAGES[code].primary_script != "Latn"
        and 0.02 < count / len(entities) < 0.2
    }
    for entity in entities:
        if len(entity.labels) < 2:
            continue
        # Common languages are sampled less than their share, to leave examples for the others.
        languages = sorted(
            (code for code in entity.labels if code in LANGUAGES and is_unseen(entity, code)),
            key=lambda code: (
                rng.expovariate(1) * label_counts[code] ** 0.3 * (1 + 4 * (code == "en"))
            ),
        )
        if _is_common_noun(entity):
            for language in languages[:_COMMON_NOUN_TARGET_COUNT]:
                yield _hide_label(entity, language, rng)
            # Only a language in Latin script could take an English entry for a name.
            latin_languages = [
                code for code in languages if LANGUAGES[code].primary_script == "Latn"
            ]
            for language in latin_languages[:3] + languages[:1]:
                yield _hide_label(entity, language, rng, as_catalog_entry=language != "en")
        elif is_complete_item(entity):
            variants = [code for code in languages if has_script_variants(code)][:1]
            for language in languages[:_COMPLETE_ITEM_TARGET_COUNT] + variants:
                yield _hide_label(entity, language, rng, is_blind=rng.random() < 0.3)
        else:
            # Rulers are few, and the main exception to copying a person's name.
            is_ruler = entity.is_human and has_regnal_number(entity.english_label)
            count = _RULER_TARGET_COUNT if is_ruler else _TARGET_COUNT + (len(languages) > 12)
            extra_languages = [code for code in languages[count:] if code in rare_languages][:2]
            for language in languages[:count] + extra_languages:
                yield _hide_label(entity, language, rng, is_blind=rng.random() < 0.9)


def generate_alias_examples(
    entities: Sequence[Entity], is_unseen: Callable[[Entity, str], bool], rng: random.Random
) -> Iterator[Example]:
    """Hide the aliases of entities in one language, and for half of them also the label."""
    for entity in entities:
        languages = [
            code
            for code in entity.aliases
            if code in LANGUAGES and code in entity.labels and is_unseen(entity, code)
        ]
        if len(languages) > 1:
            language = rng.choice(languages)
            masked = mask_terms(entity, [language])
            if rng.random() < 0.5:
                masked = replace(masked, labels=entity.labels)
            work_item = WorkItem(masked, (Gap(language, ("label", "alias")),))
            yield Example(work_item, entity.names(language))


def is_catalog_entry(example: Example) -> bool:
    return example.is_common_noun and not _is_common_noun(example.work_item.entity)


def draw_sparse_entity(entity: Entity, target_language: str, rng: random.Random) -> Entity:
    """Return `entity` with as few labels as items with gaps have, or sometimes with all of them."""
    draw = rng.random()
    if draw < 0.6:
        return thin_entity(entity, target_language, rng.choice((0, 1, 2, 3, 3, 3)), rng)
    if draw < 0.8:
        label_count = round(math.exp(rng.uniform(0, _MAX_LOG_LABEL_COUNT)))
        languages = rng.sample(sorted(entity.labels), min(label_count, len(entity.labels)))
        return keep_languages(entity, languages, target_language)
    return entity


def _hide_label(
    entity: Entity,
    language: str,
    rng: random.Random,
    *,
    is_blind: bool = True,
    as_catalog_entry: bool = False,
) -> Example:
    masked = (mask_for_evaluation if is_blind else mask_terms)(entity, [language])
    if as_catalog_entry:
        masked = _convert_to_catalog_entry(masked, rng)
    elif is_blind or rng.random() < 0.3:
        masked = draw_sparse_entity(masked, language, rng)
    work_item = WorkItem(masked, (Gap(language, ("label",)),))
    label = get_hidden_term(entity, language, "label")
    return Example(work_item, (label,), is_common_noun=_is_common_noun(entity))


def _is_common_noun(entity: Entity) -> bool:
    return entity.english_label[:1].islower()


def _convert_to_catalog_entry(entity: Entity, rng: random.Random) -> Entity:
    """Write a common noun as a table might: in title case, with no class and hardly any label."""
    sparse = thin_entity(entity, "en", rng.choice((0, 0, 0, 1)), rng)
    labels = {
        code: label.title() if code == "en" else label[:1].upper() + label[1:]
        for code, label in sparse.labels.items()
    }
    return Entity(entity.id, labels, sparse.descriptions if rng.random() < 0.5 else {})
