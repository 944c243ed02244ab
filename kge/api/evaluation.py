"""The functions that evaluate, calibrate and fit the confidence on hidden terms."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Unpack

from kge.api.options import SourceOptions, check_options, prepare_job
from kge.concurrency import run_blocking, run_in_thread
from kge.config.schema import Config
from kge.evaluation import calibration, hidden
from kge.evaluation.benchmark_files import RESULTS_FILE
from kge.evaluation.class_names import find_class_names
from kge.evaluation.examples import FractionCallback, query_ensemble, read_entities, start_sources
from kge.evaluation.sampling import LabelLimit, Sample, draw_sample
from kge.graph.format_detection import Inputs, list_input_paths, to_input_list
from kge.graph.reader import EntityReader
from kge.io.extras import import_extra
from kge.io.files import PathLike, create_directory, write_json
from kge.io.outputs import check_output
from kge.pipeline.calibration_file import load_calibrations, save_calibration
from kge.pipeline.ranker_factory import create_estimator
from kge.ranking.confidence.estimator import Calibration
from kge.ranking.reliability import Reliabilities
from kge.ranking.reliability_measurement import measure_reliabilities
from kge.reporting.precision_chart import draw_precision_chart
from kge.settings import StringList

HiddenField = Literal["label", "description"]
_CHART_FILE = "precision.svg"


class CalibrationResult(NamedTuple):
    file: Path
    before: dict[str, hidden.LanguageResult]
    # Cross-validated: scored with weights from the other folds.
    after: dict[str, hidden.LanguageResult]


class _QueriedSample(NamedTuple):
    sample: Sample  # Its work items have the results of the sources.
    config: Config
    reliabilities: Reliabilities
    class_names: dict[str, str]

    def summarize(self, scored: list[hidden.ScoredExample]) -> dict[str, hidden.LanguageResult]:
        return hidden.summarize_by_language(scored, self.sample, self.class_names)

    def score_held_out(
        self, calibrations: Sequence[Calibration]
    ) -> dict[str, hidden.LanguageResult]:
        return self.summarize(
            calibration.score_held_out(
                self.sample.examples, self.config, calibrations, self.reliabilities
            )
        )


def evaluate_hidden(
    inputs: Inputs,
    to: StringList,
    *,
    field: HiddenField = "label",
    sample: int = 2000,
    labels: LabelLimit = "real",
    output: PathLike | None = None,
    on_progress: FractionCallback | None = None,
    **options: Unpack[SourceOptions],
) -> dict[str, hidden.LanguageResult]:
    """Hide existing terms, and measure how many of them a configuration recovers.

    Args:
        inputs: The entities to sample from, in any form that `enhance` accepts.
        to: The target language codes.
        field: The type of term to hide.
        sample: The maximum number of items per language.
        labels: How many labels each item keeps: "real" (as many as the items with a gap have),
            "all", or a maximum number.
        output: A directory for `results.json` and `precision.svg`.
        on_progress: Called with the fraction of items for which the sources have been queried.
        **options: The keys of `SourceOptions`, such as `config`.

    Returns:
        Precision and the percentage of items answered, by language.

    Raises:
        ConfigError: An option or the configuration is invalid.
        InputError: An input is unreadable, or has no term to hide in a target language.
        RunError: Sources failed for more than 2% of the items, or the budget is exhausted.
    """
    inputs = to_input_list(inputs)
    for file_name in (RESULTS_FILE, _CHART_FILE) if output else ():
        check_output(Path(output or "", file_name), list_input_paths(inputs))
    queried = _query_sample(inputs, to, field, sample, labels, on_progress, options)
    results = queried.score_held_out(load_calibrations(queried.config))
    if output:
        create_directory(Path(output))
        write_json(Path(output, RESULTS_FILE), results)
        curves_by_language = {
            language: [(point.answered, point.precision or 0) for point in result.curve]
            for language, result in results.items()
        }
        draw_precision_chart(curves_by_language, Path(output, _CHART_FILE))
    return results


def calibrate(
    inputs: Inputs,
    to: StringList,
    *,
    field: HiddenField = "label",
    sample: int = 2000,
    labels: LabelLimit = "real",
    on_progress: FractionCallback | None = None,
    **options: Unpack[SourceOptions],
) -> CalibrationResult:
    """Fit the confidence to a configuration. Later runs with the same sources use the result.

    Args:
        inputs: The entities to sample from, in any form that `enhance` accepts.
        to: The target language codes.
        field: The type of term to calibrate.
        sample: The maximum number of items per language.
        labels: How many labels each item keeps, as in `evaluate_hidden`.
        on_progress: Called with the fraction of items for which the sources have been queried.
        **options: The keys of `SourceOptions`, such as `config`.

    Returns:
        The calibration file, and the results by language before and after calibration.

    Raises:
        ConfigError: An option or the configuration is invalid.
        InputError: An input is unreadable, or a language has fewer than 100 answered items.
        RunError: Sources failed for more than 2% of the items, or the budget is exhausted.
    """
    queried = _query_sample(inputs, to, field, sample, labels, on_progress, options)
    (examples, _), config, reliabilities, _ = queried
    calibrations = calibration.fit_calibrations(examples, config, reliabilities)
    before = queried.summarize(
        hidden.score_examples(examples, config, create_estimator(config, {}), reliabilities)
    )
    after = queried.score_held_out(calibrations)
    return CalibrationResult(save_calibration(config, calibrations), before, after)


def _query_sample(
    inputs: Inputs,
    to: StringList,
    field: HiddenField,
    sample_size: int,
    label_limit: LabelLimit,
    on_progress: FractionCallback | None,
    options: SourceOptions,
) -> _QueriedSample:
    check_options(options, SourceOptions)
    opened_inputs, config, limit = prepare_job(inputs, to, {**options, "fields": f"{field}s"})
    for opened_input in opened_inputs:
        opened_input.make_rewindable()  # Collecting class labels takes a second pass.

    async def sample_and_query() -> Sample:
        async with start_sources(config) as ensemble:
            reader = EntityReader(opened_inputs, limit)
            sample = await run_in_thread(
                draw_sample, reader, config, field, sample_size, label_limit
            )
            work_items = [example.work_item for example in sample.examples]
            completed = await query_ensemble(
                ensemble, work_items, opened_inputs, on_progress, limit
            )
        pairs = zip(sample.examples, completed, strict=True)
        return sample._replace(
            examples=[example._replace(work_item=item) for example, item in pairs]
        )

    sample = run_blocking(sample_and_query())
    class_ids = set[str]().union(*hidden.list_reported_classes(sample.examples).values())
    class_names = run_blocking(find_class_names(class_ids, config, opened_inputs, limit))
    # The scored labels stay hidden, so the sources are measured by their agreement alone.
    work_items = (example.work_item for example in sample.examples)
    reliabilities = measure_reliabilities(work_items, create_estimator(config, {}))
    return _QueriedSample(sample, config, reliabilities, class_names)


def fit(
    names: PathLike, inputs: Inputs, output: PathLike, *, translations: PathLike | None = None
) -> None:
    """Fit the confidence model and save it.

    Args:
        names: WikiKGE-10's `names` directory.
        inputs: Entities whose labels are hidden, and which supply the benchmarks' other terms.
            Glossaries among them are ignored.
        output: The `.npz` file to write.
        translations: XC-Translate as JSON Lines, with the outputs of translation systems.

    Raises:
        ConfigError: The `fit` extra is not installed.
        InputError: `names` lacks the benchmark's files, or an input is unreadable.
    """
    import_extra("lightgbm", "fit")
    from kge.evaluation.fitting import confidence_model

    inputs = to_input_list(inputs)
    output_path = check_output(output, [*list_input_paths(inputs), translations])
    examples = confidence_model.collect_examples(
        Path(names), read_entities(inputs).values(), Path(translations) if translations else None
    )
    confidence_model.fit_confidence_model(examples, Path(names)).save(output_path)
