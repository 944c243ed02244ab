"""The functions that evaluate kge on the public benchmarks, WikiKGE-10 and XC-Translate."""

from pathlib import Path
from typing import Unpack

from kge.api.options import Options, build_config, check_options
from kge.concurrency import run_blocking, run_in_thread
from kge.config.loading import load_config
from kge.errors import ConfigError, InputError
from kge.evaluation import benchmark_download, benchmark_files, wikikge
from kge.evaluation.benchmark_files import LANGUAGES, RESULTS_FILE, select_languages
from kge.evaluation.examples import (
    FractionCallback,
    keep_sources,
    open_entities,
    query_ensemble,
    read_entities,
    start_sources,
)
from kge.evaluation.paper_table import build_paper_table
from kge.evaluation.recorded import find_languages
from kge.evaluation.score_table import ScoreTable
from kge.evaluation.xc_translate.benchmark import XcTranslateResult, score_examples
from kge.evaluation.xc_translate.examples import select_examples
from kge.evaluation.xc_translate.sentences import read_sentences
from kge.graph.filtering import deduplicate_entities
from kge.graph.format_detection import Inputs, list_input_paths, open_inputs, to_input_list
from kge.graph.reader import EntityReader, iter_entities_strict
from kge.graph.wikibase import WikibaseClient
from kge.io.files import PathLike, write_json
from kge.settings import StringList
from kge.terms import WorkItem


def evaluate_table(
    names: PathLike = benchmark_download.NAMES_URL,
    *,
    languages: StringList | None = None,
    entities: Inputs | None = None,
    include_kge: bool = True,
    contact: str | None = None,
) -> ScoreTable:
    """Recompute the paper's Table 2 from the released files, and add kge's cross-validated rows.

    Args:
        names: WikiKGE-10's `names` directory, or a URL to download it from.
        languages: The benchmark languages. Defaults to all that `names` has.
        entities: Files with terms in other languages, as in `replay`.
        include_kge: Whether to add kge's rows, which take most of the time.
        contact: An e-mail address or user page, for the download's User-Agent header.

    Returns:
        Coverage and precision by system and language. `format` turns them into text, JSON,
        Markdown or LaTeX.

    Raises:
        ConfigError: A language is not in the benchmark.
        InputError: `names` lacks the benchmark's files, or the download fails.
    """
    paths = benchmark_download.iter_benchmark_paths(
        select_languages(languages, LANGUAGES), with_gpt=True
    )
    entities_by_id = read_entities(entities)
    names_directory = benchmark_download.resolve_names_directory(names, paths, contact)
    return build_paper_table(
        names_directory,
        select_languages(languages, find_languages(names_directory)),
        entities_by_id,
        include_kge=include_kge,
    )


def evaluate_wikikge(
    output: PathLike,
    *,
    names: PathLike = benchmark_download.NAMES_URL,
    entities: Inputs | None = None,
    languages: StringList = LANGUAGES,
    source: str | None = None,
    on_progress: FractionCallback | None = None,
    **options: Unpack[Options],
) -> wikikge.BenchmarkResult:
    """Run a configuration on WikiKGE-10, with all terms in the target language hidden.

    Args:
        output: The directory for the votes, predictions, thresholds and `results.json`.
        names: The benchmark's `names` directory, or a URL to download it from.
        entities: The entities with their source-language terms. By default they are downloaded
            from Wikidata to `output`, once.
        languages: The benchmark languages to evaluate.
        source: The name of a single configured source to evaluate alone.
        on_progress: Called with the fraction of items for which the sources have been queried.
        **options: The keys of `Options`, such as `config`.

    Returns:
        The scores of kge and of the paper by language, and mean scores for each minimum
        agreement and without each source.

    Raises:
        ConfigError: A language, `source` or the configuration is invalid.
        InputError: The benchmark is unavailable, or `entities` has none of its entities.
        RunError: Sources failed for more than 2% of the items, or the budget is exhausted.
    """
    check_options(options, Options)
    languages, output_directory = select_languages(languages, LANGUAGES), Path(output)
    config = build_config(list(map(benchmark_files.to_wikidata_language, languages)), options)
    if source is not None:
        # A single source cannot reach an agreement of 2, so the paper accepts all of its answers.
        ranking = config.ranking.model_copy(update={"rho": 1})
        config = keep_sources(config, [source]).model_copy(update={"ranking": ranking})
    entities = None if entities is None else to_input_list(entities)
    wikibase = WikibaseClient(config.wikibase, config.contact)
    inputs = open_inputs(entities, wikibase) if entities else []

    def load_benchmark() -> tuple[Path, wikikge.GoldByLanguage, list[WorkItem]]:
        directory = benchmark_download.resolve_names_directory(
            names, benchmark_download.iter_benchmark_paths(languages), config.contact
        )
        gold_by_language = {
            code: benchmark_files.read_gold(benchmark_files.get_gold_path(directory, code))
            for code in languages
        }
        benchmark_files.create_output_directory(
            output_directory, directory, list_input_paths(entities or ())
        )
        if not inputs:
            if not (path := output_directory / "entities.jsonl").exists():
                entity_ids = sorted(set[str]().union(*gold_by_language.values()))
                benchmark_download.download_entities(entity_ids, wikibase, path)
            inputs.extend(open_inputs(path, wikibase))
        all_entities = iter_entities_strict(deduplicate_entities(EntityReader(inputs)))
        work_items = wikikge.create_blind_work_items(all_entities, gold_by_language, config)
        return directory, gold_by_language, work_items

    async def load_and_query() -> tuple[Path, wikikge.GoldByLanguage, list[WorkItem]]:
        async with start_sources(config) as ensemble:
            directory, gold_by_language, work_items = await run_in_thread(load_benchmark)
            completed = await query_ensemble(ensemble, work_items, inputs, on_progress)
        return directory, gold_by_language, completed

    names_directory, gold_by_language, work_items = run_blocking(load_and_query())
    result = wikikge.score_work_items(
        work_items, gold_by_language, config, names_directory, output_directory
    )
    write_json(output_directory / RESULTS_FILE, result)
    return result


def evaluate_xc_translate(
    sentences: PathLike,
    inputs: Inputs,
    *,
    languages: StringList | None = None,
    sample: int = 2000,
    on_progress: FractionCallback | None = None,
) -> XcTranslateResult:
    """Score kge's labels on XC-Translate's names, beside its recorded NLLB and GPT-4 outputs.

    Args:
        sentences: XC-Translate as JSON Lines, with the outputs of translation systems.
        inputs: The entities that the sentences are about, with their English labels.
        languages: The target languages. Defaults to all that `sentences` has.
        sample: The maximum number of entities per language.
        on_progress: Called with the fraction of languages that have been scored.

    Returns:
        The accuracy by system and language. `format` turns it into a table.

    Raises:
        ConfigError: A language is not in `sentences`, or `sample` is not positive.
        InputError: A file is unreadable, or no entity can be scored.
    """
    if sample < 1:
        raise ConfigError(f"`sample` must be at least 1, got {sample}.")
    corpus = open_entities(inputs)
    if not (records := read_sentences(Path(sentences))):
        raise InputError(f"{sentences} contains no sentences.")
    languages = select_languages(languages, sorted({record.language for record in records}))
    config = load_config("offline", {"to": languages})
    entity_ids = {record.entity for record in records}
    entities_by_id = {entity.id: entity for entity in corpus.entities if entity.id in entity_ids}
    examples = select_examples(records, entities_by_id, languages, config, sample)
    return score_examples(examples, config, on_progress)
