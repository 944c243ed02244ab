"""Selecting the names of XC-Translate on which none of kge's models was fitted."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kge.config.schema import Config
from kge.evaluation.examples import (
    NOT_SAMPLED,
    NOT_SUPPLIED,
    SEEN_IN_TRAINING,
    get_training_entity_ids,
)
from kge.evaluation.xc_translate.sentences import (
    Sentence,
    contains_label,
    group_sentences,
    list_mentions,
    mask_entity,
)
from kge.graph.sampling import HashSample
from kge.languages.text import get_match_key
from kge.terms import Entity

SYSTEM_NAMES = {"nllb": "NLLB", "gpt-4": "GPT-4"}  # The recorded systems that are compared.


class NameExample(NamedTuple):
    entity: Entity  # Without its terms in the target language.
    sentences: list[Sentence]  # Those with the English label and an output of every system.
    expected_keys: frozenset[str]  # The match keys of the translators' names.


class LanguageExamples(NamedTuple):
    examples: list[NameExample]
    left_out: dict[str, int]  # The number of the other entities, by reason.


def select_examples(
    sentences: Sequence[Sentence],
    entities_by_id: Mapping[str, Entity],
    languages: Sequence[str],
    config: Config,
    sample_size: int,
) -> dict[str, LanguageExamples]:
    """Return up to `sample_size` examples for each of `languages`."""
    # The name finder's weights and the word statistics were fitted to the other splits.
    fitted_ids = {sentence.entity for sentence in sentences if not sentence.is_test}
    examples_by_language = {}
    for language in languages:
        seen_ids = get_training_entity_ids(config, language)
        sample, left_out, usable_count = HashSample[NameExample](sample_size), Counter[str](), 0
        for group in group_sentences(entry for entry in sentences if entry.language == language):
            entity = entities_by_id.get(group[0].entity)
            complete = [entry for entry in group if entry.outputs.keys() >= SYSTEM_NAMES.keys()]
            usable = [entry for entry in complete if entity and contains_label(entry, entity)]
            expected_keys = frozenset(filter(None, map(get_match_key, list_mentions(group))))
            if group[0].entity in fitted_ids:
                left_out["in a split that kge was fitted on, in some language"] += 1
            elif not (complete and expected_keys):
                left_out["no sentence with a reference and both systems' outputs"] += 1
            elif entity is None:
                left_out[NOT_SUPPLIED] += 1
            elif entity.id in seen_ids:
                left_out[SEEN_IN_TRAINING] += 1
            elif not usable:
                left_out["its English label is in none of its sentences"] += 1
            else:
                usable_count += 1
                example = NameExample(mask_entity(entity, usable[0]), usable, expected_keys)
                sample.add(f"{language}:{entity.id}", example)
        examples = sample.get_values()
        left_out[NOT_SAMPLED] = usable_count - len(examples)
        examples_by_language[language] = LanguageExamples(examples, dict(+left_out))
    return examples_by_language
