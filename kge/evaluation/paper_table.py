"""Table 2 of Conia et al. (2023), recomputed from the released files, with kge's rows."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from kge.evaluation.benchmark_files import GPT_VERSIONS, get_gold_path, get_gpt_path, get_mnta_path
from kge.evaluation.file_scoring import describe_thresholds, score_files
from kge.evaluation.measures import Scores
from kge.evaluation.replay import Replayer
from kge.evaluation.score_table import ScoresBySystem, ScoreTable, build_score_table
from kge.evaluation.scoring import BENCHMARK_METRICS
from kge.evaluation.thresholds import cross_validate
from kge.terms import Entity

# The paper's rows, with the number of votes from which a name counts for coverage.
_RELEASED_SYSTEMS = (("{}", get_gpt_path, 1), ("M-NTA + {}", get_mnta_path, 2))
_PAPER_NOTE = (
    "The GPT and M-NTA rows rescore the predictions released with Conia et al. (2023), and those "
    "of its other rows were not released. GPT translated from English, so it has no figure there. "
    "The paper's M-NTA averages are higher than these means: they divide ten languages by nine."
)
_KGE_NOTE = (
    "The kge rows rank the same recorded answers, without Wikidata's names in the target "
    "language. They are cross-validated: the trees and thresholds that score an entity were "
    "fitted without it."
)


def build_paper_table(
    names_directory: Path,
    languages: Sequence[str],
    entities_by_id: Mapping[str, Entity],
    *,
    include_kge: bool,
) -> ScoreTable:
    scores_by_system = _score_released_files(names_directory, languages)
    notes = [_PAPER_NOTE, *describe_thresholds(scores_by_system)]
    if include_kge:
        notes.append(_KGE_NOTE)
        for name, versions in _select_kge_rows(names_directory, languages).items():
            replayer = Replayer(names_directory, "blind", versions, entities_by_id)
            scores_by_system[name] = cross_validate(replayer, languages)
        if entities_by_id:
            notes.append("The offline sources also voted for kge, on the supplied entities.")
    return build_score_table(_keep_benchmark_metrics(scores_by_system), notes)


def _score_released_files(
    names_directory: Path, languages: Sequence[str]
) -> dict[str, dict[str, Scores]]:
    scores_by_system = {
        name_template.format(version.upper()): {
            language: score_files(
                get_gold_path(names_directory, language),
                path,
                coverage_threshold=vote_count,
                precision_threshold=1,
            )
            for language in languages
            if (path := get_path(names_directory, language, version)).exists()
        }
        for name_template, get_path, vote_count in _RELEASED_SYSTEMS
        for version in reversed(GPT_VERSIONS)
    }
    return {name: scores for name, scores in scores_by_system.items() if scores}


def _select_kge_rows(names_directory: Path, languages: Sequence[str]) -> dict[str, Sequence[str]]:
    """Return the GPT versions of each row: the inputs of the paper's best row, then all inputs."""
    versions = [
        version
        for version in GPT_VERSIONS
        if all(get_mnta_path(names_directory, code, version).exists() for code in languages)
    ]
    rows: dict[str, Sequence[str]] = {f"kge + {name.upper()}": [name] for name in versions[:1]}
    return rows if len(versions) == 1 else rows | {"kge + all GPTs": GPT_VERSIONS}


def _keep_benchmark_metrics(scores_by_system: ScoresBySystem) -> ScoresBySystem:
    return {
        system: {
            language: {metric: scores[metric] for metric in BENCHMARK_METRICS}
            for language, scores in scores_by_language.items()
        }
        for system, scores_by_language in scores_by_system.items()
    }
