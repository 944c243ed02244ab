"""Rebuild the shipped description models, value labels and confidence from the test corpus.

Run `python -m training.descriptions` with KGE_TEST_DATA set. It takes about three minutes.
"""

import gc
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import msgspec
from msgspec.structs import replace

import kge
from benchmarks.common import get_data_path
from kge.descriptions.confidence import WEIGHTS_FILE, extract_features
from kge.descriptions.gender import get_gender
from kge.descriptions.learning.training import create_example, train_model
from kge.descriptions.lexicon import Lexicon
from kge.descriptions.model import DescriptionModel, save_model
from kge.descriptions.roles import (
    BIRTHPLACE,
    CLASS,
    COUNTRY,
    LOCATION,
    OCCUPATION,
    ORIGIN,
    get_values_by_role,
)
from kge.descriptions.shipped import (
    KINDS_MEMBER,
    LABELS_FILE,
    SHIPPED_DIRECTORY,
    ValueKind,
    load_value_kinds,
)
from kge.descriptions.writer import Description, DescriptionWriter
from kge.evaluation.benchmark_files import read_gold
from kge.evaluation.regression import fit_logistic_regression
from kge.graph.masking import mask_for_evaluation
from kge.io.files import write_json
from kge.languages.codes import LANGUAGES
from kge.languages.scripts import is_in_script
from kge.terms import Entity
from kge.transliteration.training_data import get_hash_percentile

MODEL_LANGUAGES = ("ar", "de", "en", "es", "ru", "zh")
# Entities below this hash percentile are used only by benchmarks/descriptions.py.
HOLD_OUT_PERCENT = 12
# The confidence is fitted on those from there to this percentile, with models that lack them.
_CONFIDENCE_PERCENT = 25
_KINDS_BY_ROLE: dict[str, ValueKind] = {
    OCCUPATION: "occupation",
    COUNTRY: "country",
    ORIGIN: "country",
    LOCATION: "place",
    CLASS: "class",
}


def read_corpus() -> dict[str, Entity]:
    paths = sorted(get_data_path("corpus").glob("items-*.jsonl.gz"))
    return {item.id: item for item in kge.read(paths) if isinstance(item, Entity)}


def read_wikikge_ids() -> set[str]:
    paths = get_data_path("wikikge10/names/gold").glob("*.json")
    return {entity_id for path in paths for entity_id in read_gold(path)}


def train_models(entities: Sequence[Entity]) -> dict[str, DescriptionModel]:
    models = {}
    for language in MODEL_LANGUAGES:
        examples = [
            replace(example, values_by_id=entity.values_by_id)
            for entity in entities
            if (example := create_example(entity, language))
        ]
        models[language] = train_model(examples, language)
    return models


def write_labels(corpus: Mapping[str, Entity], is_excluded: Callable[[str], bool]) -> None:
    """Write the kind and labels of each value that an entity of `corpus` has, unless excluded."""
    kind_counts: defaultdict[str, Counter[ValueKind]] = defaultdict(Counter)
    for entity in corpus.values():
        if not is_excluded(entity.id):
            for role, item_ids in get_values_by_role(entity).items():
                for item_id in item_ids if role in _KINDS_BY_ROLE else ():
                    kind_counts[item_id][_KINDS_BY_ROLE[role]] += 1
            for item_id in entity.get_values(BIRTHPLACE):
                if item_id in corpus:
                    kind_counts[item_id]["place"] += 1
    members: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for item_id, counts in kind_counts.items():
        # A country is also a location, and an occupation is also the class of other occupations.
        kind = counts.most_common(1)[0][0]
        members[KINDS_MEMBER][item_id] = (
            "country" if counts["country"] > 2 and kind == "place" else kind
        )
        if item_id in corpus:
            for code, label in corpus[item_id].labels.items():
                if code in LANGUAGES and is_in_script(label, code):
                    members[code][item_id] = label
    with zipfile.ZipFile(SHIPPED_DIRECTORY / LABELS_FILE, "w") as archive:
        for name, values in sorted(members.items()):
            data = msgspec.json.encode(values, order="sorted")
            archive.writestr(zipfile.ZipInfo(f"{name}.json"), data, zipfile.ZIP_DEFLATED)


def is_confirmed(description: Description, entity: Entity, language: str, lexicon: Lexicon) -> bool:
    """Return whether the hidden description of `entity` agrees with `description`.

    It must mention one of the same facts, and neither another gender nor only other countries.
    """
    hidden_text, facts = entity.descriptions[language], description.wording.facts
    hidden_gender = get_gender(
        Entity(entity.id, {}, {language: hidden_text}, classes=entity.classes)
    )
    if hidden_gender and description.gender and hidden_gender != description.gender:
        return False
    mentioned_ids = lexicon.find_item_ids(hidden_text).keys()
    country_ids = {id_ for id_ in mentioned_ids if load_value_kinds().get(id_) == "country"}
    if country_ids and any(
        fact.role in {COUNTRY, ORIGIN} and fact.value not in country_ids for fact in facts
    ):
        return False
    return any(fact.value in mentioned_ids for fact in facts) or any(
        text.lower() in hidden_text.lower() for text in description.wording.texts_by_slot.values()
    )


def iter_outcomes(
    entities: Sequence[Entity], models: Mapping[str, DescriptionModel]
) -> Iterator[tuple[Description, bool]]:
    """Describe `entities` with and without templates, and compare with their own descriptions."""
    writers = DescriptionWriter(models), DescriptionWriter(models, use_templates=False)
    for language, model in models.items():
        lexicon = Lexicon(language, model)
        for entity in entities:
            if language in entity.descriptions:
                masked_entity = mask_for_evaluation(entity, [language])
                for writer in writers:
                    if description := writer.write_description(masked_entity, language):
                        yield description, is_confirmed(description, entity, language, lexicon)


def fit_weights(rows: Sequence[Mapping[str, float]], outcomes: Sequence[bool]) -> dict[str, float]:
    """Return the weights that best predict `outcomes` from `rows` of `extract_features`."""
    names = sorted({name for row in rows for name in row})
    features = [[row.get(name, 0) for name in names] for row in rows]
    weights = fit_logistic_regression(features, outcomes, [0] * len(names), l2_penalty=1)
    return dict(zip(names, weights.round(3).tolist(), strict=True))


def main() -> None:
    gc.disable()  # Collections would repeatedly scan millions of objects that have no cycles.
    corpus, wikikge_ids = read_corpus(), read_wikikge_ids()

    def is_excluded(entity_id: str) -> bool:
        return entity_id in wikikge_ids or get_hash_percentile(entity_id) < HOLD_OUT_PERCENT

    write_labels(corpus, is_excluded)
    entities = [
        replace(
            entity, values_by_id={id_: corpus[id_] for id_ in entity.value_ids if id_ in corpus}
        )
        for entity in corpus.values()
        if entity.descriptions and not is_excluded(entity.id)
    ]
    unseen = [entity for entity in entities if get_hash_percentile(entity.id) < _CONFIDENCE_PERCENT]
    seen = [entity for entity in entities if get_hash_percentile(entity.id) >= _CONFIDENCE_PERCENT]
    descriptions, outcomes = zip(*iter_outcomes(unseen, train_models(seen)), strict=True)
    weights = fit_weights(list(map(extract_features, descriptions)), outcomes)
    write_json(SHIPPED_DIRECTORY / WEIGHTS_FILE, weights)
    for model in train_models(entities).values():
        print(save_model(model, SHIPPED_DIRECTORY), f"{len(model.training_entity_ids):,} items")


if __name__ == "__main__":
    main()
