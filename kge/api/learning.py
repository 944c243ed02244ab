"""The function behind `kge learn`."""

import logging
import os
from pathlib import Path
from typing import NamedTuple, Unpack

from kge.api.options import InputOptions, build_config, check_options
from kge.descriptions.learning.trainer import DescriptionTrainer
from kge.descriptions.model import DescriptionModel
from kge.descriptions.model import save_model as save_description_model
from kge.errors import ConfigError, InputError
from kge.evaluation import benchmark_files
from kge.graph.format_detection import Inputs, to_input_list
from kge.graph.wikibase import WikibaseClient
from kge.io.files import PathLike, create_directory
from kge.io.outputs import check_output
from kge.settings import StringList
from kge.transliteration.corpus import open_corpus
from kge.transliteration.model_files import save_model
from kge.transliteration.training import train_model
from kge.transliteration.training_data import Exclusions, TrainingData

log = logging.getLogger(__name__)

_MIN_USEFUL_EXAMPLES = 200


class LearnedModel(NamedTuple):
    """The result of `learn` for one target language."""

    file: Path  # The model of names, or of descriptions if there were no names to learn.
    names: int  # The number of training names.
    words: int  # The number of word pairs from glossaries.
    descriptions: int  # The number of training descriptions.
    sources: tuple[str, ...]  # The source languages, and the scripts that pool all others.


def learn(
    inputs: Inputs = (),
    to: StringList | None = None,
    *,
    output: PathLike = "learned",
    sample: int = 100_000,
    hold_out: int = 0,
    leave_out: Inputs = (),
    classes: PathLike | None = None,
    **options: Unpack[InputOptions],
) -> dict[str, LearnedModel]:
    """Train a model of names and descriptions for each target language.

    Args:
        inputs: Entities, as for `enhance`, and glossaries: tables with one column per language.
        to: The target language codes.
        output: The directory in which to write LANGUAGE.zip for names, and
            LANGUAGE.descriptions.json.gz for descriptions.
        sample: The maximum number of training entities per language.
        hold_out: The percentage of entities to exclude from training, for later evaluation.
        leave_out: Further entities to exclude, or the `names` directory of WikiKGE-10.
        classes: A file with the items that statements name, if `inputs` lack them.
        **options: How to read the inputs, as for `enhance`: `sparql`, `limit`, `encoding`,
            `columns`, `input_language`, `endpoint`, `config`, `settings`, `contact`, `wikibase`.

    Returns:
        The model file and training counts, by target language.

    Raises:
        ConfigError: An option is invalid, or `to` is empty.
        InputError: An input is unreadable, or a target language has no training data.
        RunError: A model file cannot be written.
    """
    check_options(options, InputOptions)
    config = build_config(to, {"config": "offline", "classes": classes, **options})
    if not config.to:
        raise ConfigError("`to` is empty: specify the target languages, such as --to de,ja.")
    if sample < 1 or not 0 <= hold_out < 100:
        raise ConfigError(
            f"sample must be at least 1 and hold_out from 0 to 99, got {sample} and {hold_out}."
        )
    wikibase = WikibaseClient(config.wikibase, config.contact)
    input_list = to_input_list(inputs)
    input_paths = [input_ for input_ in input_list if isinstance(input_, str | os.PathLike)]
    for language in config.to:
        check_output(Path(output, f"{language}.zip"), input_paths)
    corpus = open_corpus(
        input_list, wikibase, options.get("sparql"), options.get("limit"), config.input
    )
    exclusions = _load_exclusions(leave_out, hold_out, wikibase)
    trainer = DescriptionTrainer(corpus.inputs, config.classes, config.to, sample)
    corpus = corpus._replace(entities=trainer.sample_entities(corpus.entities, exclusions.excludes))
    datasets = corpus.sample_training_data(config.to, sample, exclusions)
    description_models = trainer.train_models(options.get("limit"))
    for data in datasets:
        if not (
            data.labeled_entities or data.target_word_pairs or data.language in description_models
        ):
            raise InputError(
                f"There is no training data for {data.language}: the input has no name both in "
                f"{data.language} and in another language, nor descriptions to learn from."
            )
    if hold_out and not any(data.entity_ids for data in datasets):
        log.warning("hold_out has no effect, because a glossary has no entities to evaluate on.")
    create_directory(Path(output))
    return {
        data.language: _train_and_save(data, description_models.get(data.language), Path(output))
        for data in datasets
    }


def _train_and_save(
    data: TrainingData, description_model: DescriptionModel | None, output_directory: Path
) -> LearnedModel:
    description_count = 0
    if description_model:
        path = save_description_model(description_model, output_directory)
        description_count = len(description_model.training_entity_ids)
        if not (data.labeled_entities or data.target_word_pairs):
            return LearnedModel(path, 0, 0, description_count, ())
    name_count = len(data.labeled_entities)
    word_count = sum(map(len, data.target_word_pairs.values()))
    if name_count + word_count < _MIN_USEFUL_EXAMPLES:
        log.warning(
            "%s has only %d training names and %d glossary words. With fewer than %d in all, "
            "its model will propose few correct labels; add entities or a glossary.",
            *(data.language, name_count, word_count, _MIN_USEFUL_EXAMPLES),
        )
    log.info("Training the model for %s", data.language)
    parameters = train_model(data)
    return LearnedModel(
        file=save_model(parameters, output_directory),
        names=name_count,
        words=word_count,
        descriptions=description_count,
        sources=tuple(sorted(parameters.parameters_by_source, key=str.istitle)),
    )


def _load_exclusions(inputs: Inputs, hold_out_percent: int, wikibase: WikibaseClient) -> Exclusions:
    entity_ids, names = set[str](), set[str]()
    for input_ in to_input_list(inputs):
        if isinstance(input_, str | os.PathLike) and Path(input_, "gold").is_dir():
            for path in Path(input_, "gold").glob("*.json"):
                gold_by_id = benchmark_files.read_gold(path)
                entity_ids.update(gold_by_id)
                names.update(name for gold in gold_by_id.values() for name in gold.correct_values)
        else:
            for entity in open_corpus([input_], wikibase).entities:
                entity_ids.add(entity.id)
                names.update(entity.labels.values())
    return Exclusions(entity_ids, names, hold_out_percent)
