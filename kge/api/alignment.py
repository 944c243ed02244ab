"""The functions behind `kge align`. They import NumPy and SciPy only when called."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TextIO, TypedDict, Unpack

from kge.align.filtering import NameFilter, resolve_class_ids
from kge.align.gold_standard import GoldNamePairs, GoldSpanPairs
from kge.align.records import CountCallback, LabelAlignment, NamePair, TextAlignment
from kge.align.settings import (
    LABEL_DEFAULTS,
    LABEL_PAPER_PRESET,
    TEXT_PAPER_PRESET,
    AlignmentMethod,
    Device,
    MatcherName,
    ScorerName,
)
from kge.errors import ConfigError
from kge.graph.format_detection import Inputs, list_input_paths, open_inputs, to_input_list
from kge.graph.notices import MALFORMED
from kge.graph.settings import InputSettings
from kge.graph.wikibase import WikibaseClient, WikibaseSettings
from kge.io.compression import COMPRESSION_SUFFIXES
from kge.io.files import PathLike, encode_json_line, open_atomic
from kge.io.outputs import check_output
from kge.io.tables import escape_cell
from kge.languages.text import normalize_text
from kge.settings import StringList, check_limit, parse_language_codes, split_list


class MethodOptions(TypedDict, total=False):
    """The scoring and matching options, named as on the command line. None selects the default."""

    scorer: ScorerName | None
    matcher: MatcherName | None
    threshold: float | None  # The minimum score of a pair, from 0 to 1.
    model: str | None  # The name or directory of an encoder.
    device: Device | None
    dictionary: PathLike | None  # A two-column table of words and their translations.
    encoding: str | None  # The code page of text files that are not Unicode.
    paper: bool  # Whether to run the published method, without kge's additions.


def align_labels(
    inputs: Inputs,
    languages: StringList,
    output: PathLike,
    *,
    only: StringList = (),
    rich: bool = False,
    drop_foreign: bool = False,
    gold: PathLike | None = None,
    limit: int | None = None,
    contact: str | None = None,
    on_progress: CountCallback | None = None,
    **options: Unpack[MethodOptions],
) -> LabelAlignment:
    """Match each entity's labels and aliases one to one, for every pair of `languages`.

    Args:
        inputs: The entities to align, as for `enhance`.
        languages: At least two language codes; exactly two for a glossary.
        output: The file to write: a glossary if it ends in .tsv, otherwise JSON Lines.
        only: The classes to align: "people", "organisations", "places", item IDs, or files of IDs.
        rich: Whether to skip entities with few labels and aliases.
        drop_foreign: Whether to skip names in another language's script or alphabet.
        gold: A table of rated name pairs to evaluate against.
        limit: The maximum number of entities to read.
        contact: An email address or URL for the User-Agent header of Wikidata requests.
        on_progress: A callback that receives the number of entities read so far.
        **options: The keys of `MethodOptions`, such as `scorer`, `threshold` and `paper`.

    Returns:
        The output path, the counts for each language pair, and the evaluation against `gold`.

    Raises:
        ConfigError: An option is invalid, or `output` is not a supported file or is an input.
        InputError: An input is unreadable or has no entities.
        SourceUnavailableError: The scorer's model cannot be loaded.
        RunError: `output` cannot be written.
    """
    from kge.align.label_aligner import LabelAligner

    method = _parse_method(options, LABEL_DEFAULTS, LABEL_PAPER_PRESET)
    codes = parse_language_codes(languages)
    is_glossary = _is_glossary(output)
    if len(codes) < 2 or (is_glossary and len(codes) > 2):
        raise ConfigError(
            f"{'A glossary needs exactly' if is_glossary else 'Alignment needs at least'} two "
            f"languages, as in --languages en,de; got {len(codes)}."
        )
    if method.matcher == "many":
        raise ConfigError("Labels are matched one to one: matcher must be optimal or greedy.")
    check_limit(limit)
    inputs = to_input_list(inputs)
    opened_inputs = open_inputs(
        inputs,
        WikibaseClient(WikibaseSettings(), contact),
        settings=InputSettings(encoding=method.encoding),
    )
    class_references = split_list(only)
    output_path = _resolve_output_path(
        output,
        [*list_input_paths(inputs), *class_references, gold, method.dictionary],
    )
    name_filter = NameFilter(
        frozenset(resolve_class_ids(class_references, method.encoding)), rich, drop_foreign
    )
    for input_ in opened_inputs:
        input_.omit_statements()
        if required_languages := name_filter.get_required_languages(codes):
            input_.restrict_languages(required_languages)
    gold_pairs = GoldNamePairs(Path(gold).expanduser(), method.encoding) if gold else None
    with open_atomic(output_path) as file:
        aligner = LabelAligner(method, codes, name_filter)
        for names, pairs in aligner.align_entities(opened_inputs, limit, on_progress):
            if is_glossary:
                write_glossary_rows(file, pairs)
            else:
                file.writelines(map(encode_json_line, pairs))
            if gold_pairs:
                gold_pairs.evaluate_pairs(names, pairs)
    return LabelAlignment(
        output=output_path,
        entities=aligner.entity_count,
        languages=aligner.get_summaries(),
        skipped=dict(aligner.skip_counts),
        first_broken=aligner.skip_examples.get(MALFORMED),
        gold=gold_pairs.get_counts() if gold_pairs else None,
    )


def align_text(
    source: PathLike,
    target: PathLike,
    output: PathLike,
    *,
    find: bool = False,
    any_class: bool = False,
    gold: PathLike | None = None,
    on_progress: CountCallback | None = None,
    **options: Unpack[MethodOptions],
) -> TextAlignment:
    """Match the entity spans of two sentence-parallel files.

    Args:
        source: A CoNLL or JSON Lines file of sentences with entity spans.
        target: Their translations. If this file has no spans, they are searched for in its text.
        output: The JSON Lines file to write.
        find: Whether to search the text of `target` even if it has spans.
        any_class: Whether to also match spans with different entity types.
        gold: A corrected output file to evaluate against.
        on_progress: A callback that receives the number of sentences aligned so far.
        **options: The keys of `MethodOptions`, such as `scorer`, `threshold` and `paper`.

    Returns:
        The output path, the counts of matched and unmatched spans, and the evaluation against
        `gold`.

    Raises:
        ConfigError: An option is invalid, or `output` is not a supported file or is an input.
        InputError: A file is malformed, the files are not parallel, or `source` has no spans.
        SourceUnavailableError: The scorer's model cannot be loaded.
        RunError: `output` cannot be written.
    """
    from kge.align.text_aligner import TextAligner

    method = _parse_method(options, {}, TEXT_PAPER_PRESET)
    if method.scorer == "main-labels":
        raise ConfigError("The main-labels scorer applies only to labels. Choose another scorer.")
    if _is_glossary(output):
        raise ConfigError(
            f"Only labels can be written as a glossary ({output}). Use a .jsonl file."
        )
    output_path = _resolve_output_path(output, [source, target, gold, method.dictionary])
    gold_pairs = GoldSpanPairs(Path(gold).expanduser(), method.encoding) if gold else None
    aligner = TextAligner(
        Path(source).expanduser(), Path(target).expanduser(), find, method.encoding
    )
    with open_atomic(output_path) as file:
        for pair in aligner.align_spans(method, any_class, on_progress):
            file.write(encode_json_line(pair))
            if gold_pairs:
                gold_pairs.evaluate_pair(pair)
    return TextAlignment(
        output=output_path,
        sentences=aligner.sentence_count,
        searched=aligner.uses_search,
        gold=gold_pairs.get_counts() if gold_pairs else None,
        **aligner.counts,
    )


def write_glossary_rows(file: TextIO, pairs: Iterable[NamePair]) -> None:
    """Write two tab-separated columns. A translation tool would import a header as an entry."""
    csv.writer(file, delimiter="\t", lineterminator="\n").writerows(
        [
            escape_cell(normalize_text(name), formulas_only=True)
            for name in (pair.source, pair.target)
        ]
        for pair in pairs
    )


def _parse_method(
    options: MethodOptions, defaults: Mapping[str, Any], paper_preset: Mapping[str, Any]
) -> AlignmentMethod:
    overrides = {key: value for key, value in options.items() if value is not None}
    preset = paper_preset if overrides.get("paper") else {}
    return AlignmentMethod.parse({**defaults, **preset, **overrides}, "Options")


def _resolve_output_path(output: PathLike, inputs: Iterable[PathLike | None]) -> Path:
    path = check_output(output, inputs, content="text" if _is_glossary(output) else "JSON")
    if path.suffix.lower() in COMPRESSION_SUFFIXES:
        raise ConfigError(f"Alignment does not write {path.suffix} files. Use a .jsonl file.")
    return path


def _is_glossary(output: PathLike) -> bool:
    return Path(output).suffix.lower() == ".tsv"
