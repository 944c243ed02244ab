"""The functions that rank the answers recorded in WikiKGE-10, alone or with a user's source."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack, get_args

from kge.api.options import Options, build_config, check_options
from kge.concurrency import run_blocking, run_in_thread
from kge.config.loading import load_config
from kge.config.schema import Config
from kge.errors import ConfigError
from kge.evaluation import added_source, thresholds
from kge.evaluation.benchmark_files import (
    GPT_VERSIONS,
    create_output_directory,
    select_languages,
    to_wikidata_language,
)
from kge.evaluation.examples import (
    FractionCallback,
    keep_sources,
    open_entities,
    query_ensemble,
    read_entities,
    start_sources,
)
from kge.evaluation.measures import Scores
from kge.evaluation.prediction_files import find_prediction_files
from kge.evaluation.recorded import find_languages
from kge.evaluation.replay import SETTINGS, BenchmarkSetting, Replayer
from kge.evaluation.source_gain import SourceGain, measure_source_gain
from kge.graph.format_detection import Inputs, list_input_paths, to_input_list
from kge.io.files import PathLike
from kge.settings import StringList, split_list
from kge.terms import Family
from kge.transliteration.corpus import Corpus


def replay(
    names: PathLike,
    setting: BenchmarkSetting,
    output: PathLike,
    versions: StringList = GPT_VERSIONS,
    *,
    entities: Inputs | None = None,
    languages: StringList | None = None,
) -> list[Path]:
    """Rank the paper's recorded answers with kge's checks and confidence model.

    Args:
        names: WikiKGE-10's `names` directory.
        setting: "blind" to hide Wikidata's existing names, or "in-place" to use them.
        output: The directory for one prediction file per language and `thresholds.json`.
        versions: The GPT versions whose recorded answers are used.
        entities: Files with terms in other languages, which the `offline` sources then vote on.
        languages: The benchmark languages. Defaults to all that `names` has.

    Returns:
        The paths of the prediction files.

    Raises:
        ConfigError: `setting` or a language is unknown.
        InputError: `names` lacks the recorded answers, or a version is unknown.
        OutputError: A file in `output` is one of the benchmark's or of `entities`.
    """
    languages = select_languages(languages, find_languages(Path(names)))
    entities = None if entities is None else to_input_list(entities)
    replayer = Replayer(Path(names), setting, split_list(versions), read_entities(entities))
    create_output_directory(Path(output), Path(names), list_input_paths(entities or ()))
    return replayer.write_predictions(replayer.predict_languages(languages), Path(output))


def replay_with_source(
    names: PathLike,
    setting: BenchmarkSetting,
    output: PathLike,
    versions: StringList = GPT_VERSIONS,
    *,
    add: PathLike | Sequence[PathLike] = (),
    family: Family = "llm",
    source: str | None = None,
    entities: Inputs | None = None,
    languages: StringList | None = None,
    on_progress: FractionCallback | None = None,
    **options: Unpack[Options],
) -> SourceGain:
    """Replay with your own sources in the recorded ensemble, and test what they add.

    Args:
        names: WikiKGE-10's `names` directory.
        setting: As in `replay`.
        output: The directory for the predictions of the ensemble with the added sources.
        versions: The GPT versions whose recorded answers are used.
        add: Prediction files or directories, named as for `score_directories`. Each system in
            them becomes a source.
        family: The method of the systems in `add`, such as "llm", "mt" or "search".
        source: The source of `config` to query about `entities`. If only `config` is passed, all
            of its sources that `offline` lacks are queried.
        entities: Files with terms in other languages. A configured source requires them.
        languages: The benchmark languages. Defaults to all that `names` has.
        on_progress: Called with the fraction of items for which the sources have been queried.
        **options: The keys of `Options`, such as `config`.

    Returns:
        The F1 without and with the sources, and a paired test of the difference, by language and
        metric. `format` turns them into a table.

    Raises:
        ConfigError: There is no source to add, or an option or the configuration is invalid.
        InputError: `names` or `add` lacks the expected files.
        OutputError: A file in `output` is also an input.
        RunError: A configured source failed for more than 2% of the items.
    """
    check_options(options, Options)
    if family not in get_args(Family):
        raise ConfigError(f"Unknown family {family!r}. Choose from {', '.join(get_args(Family))}.")
    names_directory, output_directory = Path(names), Path(output)
    languages = select_languages(languages, find_languages(names_directory))
    entities = to_input_list(() if entities is None else entities)
    config = _build_added_config(source, languages, options)
    if config and not entities:
        raise ConfigError(
            "A configured source needs --entities: WikiKGE-10 has no terms in other languages."
        )
    paths_by_system = find_prediction_files(map(Path, list_input_paths(add)), languages)
    if not (paths_by_system or config):
        raise ConfigError("There is no source to add. Pass --add, --source or --config.")
    added_paths = [path for paths in paths_by_system.values() for path in paths.values()]
    corpus = open_entities(entities) if entities else Corpus(())

    def load_answers() -> tuple[Replayer, dict[str, added_source.AddedAnswers]]:
        entities_by_id = {entity.id: entity for entity in corpus.entities}
        replayer = Replayer(names_directory, setting, split_list(versions), entities_by_id)
        create_output_directory(
            output_directory, names_directory, [*list_input_paths(entities), *added_paths]
        )
        return replayer, {
            language: added_source.load_added_answers(replayer, language, paths_by_system, family)
            for language in languages
        }

    async def load_and_query(
        config: Config,
    ) -> tuple[Replayer, dict[str, added_source.AddedAnswers]]:
        async with start_sources(config, has_recorded_votes=True) as ensemble:
            replayer, answers = await run_in_thread(load_answers)
            work_items = added_source.select_queryable_items(answers, replayer, config)
            completed = await query_ensemble(ensemble, work_items, corpus.inputs, on_progress)
        added_source.add_queried_results(answers, work_items, completed)
        return replayer, answers

    replayer, answers = run_blocking(load_and_query(config)) if config else load_answers()
    source_names = [*paths_by_system, *(config.sources if config else ())]
    return measure_source_gain(replayer, answers, source_names, output_directory)


def _build_added_config(
    source_name: str | None, languages: Sequence[str], options: Options
) -> Config | None:
    """Return the configuration of only the added sources, or None if `options` name none."""
    if not (source_name or options.get("config") or options.get("settings")):
        return None
    # Settings alone must not add the default preset's sources.
    defaults = {} if source_name else {"config": "offline"}
    config = build_config(list(map(to_wikidata_language, languages)), defaults | dict(options))
    built_in_names = load_config("offline", {}).sources
    names = [source_name] if source_name else list(config.sources.keys() - built_in_names)
    if not names:
        raise ConfigError("The configuration has only the `offline` sources. Name one in --source.")
    # Early stopping would skip the entities on which the recorded sources agree.
    asking = config.asking.model_copy(update={"everyone": True})
    return keep_sources(config, names).model_copy(update={"asking": asking})


def cross_validate(
    names: PathLike, versions: StringList = GPT_VERSIONS, *, entities: Inputs | None = None
) -> dict[BenchmarkSetting, dict[str, Scores]]:
    """Score the replay with trees and thresholds fitted without the entities that they score.

    Args:
        names: WikiKGE-10's `names` directory.
        versions: The GPT versions whose recorded answers are used.
        entities: Files with terms in other languages, as in `replay`.

    Returns:
        Precision, recall and F1 by setting, language and metric.

    Raises:
        InputError: `names` lacks the benchmark's files, or a version is unknown.
    """
    languages, entities_by_id = find_languages(Path(names)), read_entities(entities)
    return {
        setting: thresholds.cross_validate(
            Replayer(Path(names), setting, split_list(versions), entities_by_id), languages
        )
        for setting in SETTINGS
    }
