"""Timing a feature through the Python API and the command line, against a baseline."""

import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from common import measure_seconds, print_table
from xopen import xopen

Action = Callable[[], object]

KGE_COMMAND = [sys.executable, "-m", "kge"]
_TIME_LIMIT_SECONDS = 2
_MAX_REPEATS = 5


def make_cli_action(*arguments: object) -> Action:
    command = [*KGE_COMMAND, *map(str, arguments)]
    return partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)


def copy_first_lines(input_path: Path, line_count: int, output_path: Path) -> Path:
    with xopen(input_path, "rb", threads=0) as lines, xopen(output_path, "wb", threads=0) as file:
        file.writelines(islice(lines, line_count))
    return output_path


def measure_best_seconds(action: Action, setup: Action | None = None) -> float:
    """Repeat `action` within a time limit, and return its shortest time. `setup` is not timed."""
    durations: list[float] = []
    while len(durations) < _MAX_REPEATS and sum(durations) < _TIME_LIMIT_SECONDS:
        if setup:
            setup()
        durations.append(measure_seconds(action))
    return min(durations)


def compare_timings(
    feature: str,
    size: int,
    baseline_name: str,
    baseline_action: Action,
    api_action: Action,
    cli_action: Action | None = None,
    setup: Action | None = None,
) -> list[str]:
    """Time the actions, and return a row for `print_comparisons`."""
    baseline_seconds = measure_best_seconds(baseline_action, setup)
    api_seconds = measure_best_seconds(api_action, setup)
    return [
        feature,
        f"{size:,}",
        baseline_name,
        f"{baseline_seconds:.3f}",
        f"{api_seconds:.3f}",
        f"{measure_best_seconds(cli_action, setup):.2f}" if cli_action else "",
        f"{api_seconds / baseline_seconds:.2f}",
    ]


def print_comparisons(size_unit: str, rows: Iterable[Sequence[str]]) -> None:
    """Print `rows` grouped by feature, in order of first occurrence."""
    rows = list(rows)
    features = [row[0] for row in rows]
    timing_columns = ["Baseline, s", "Python, s", "Command, s", "Python / baseline"]
    print_table(
        ["Feature", size_unit, "Baseline", *timing_columns],
        sorted(rows, key=lambda row: features.index(row[0])),
    )
