"""The startup time of each command, compared with an empty Python program."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from common import open_scratch_directory, print_table
from timing import Action, make_cli_action, measure_best_seconds

SAMPLE_PATH = Path(__file__).parent.parent / "examples" / "sample.jsonl"


def make_python_action(program: str) -> Action:
    return partial(subprocess.run, [sys.executable, "-c", program], check=True)


def main() -> None:
    with open_scratch_directory() as directory:
        run_directory, pairs_path = directory / "run", directory / "pairs.jsonl"
        align_options = "--languages", "en,de", "--scorer", "lexical", "-o", pairs_path
        actions = {
            "Python alone": make_python_action("pass"),
            "`import kge`": make_python_action("import kge"),
            "`kge.enhance` is imported": make_python_action("from kge import enhance"),
            "`kge --version`": make_cli_action("--version"),
            "`kge --help`": make_cli_action("--help"),
            "`kge coverage`": make_cli_action("coverage", SAMPLE_PATH, "--to", "sw"),
            "`kge align labels`": make_cli_action("align", "labels", SAMPLE_PATH, *align_options),
            "`kge doctor`": make_cli_action("doctor", "--to", "sw", "--config", "offline"),
            "`kge enhance`, finished before": make_cli_action(
                "enhance", SAMPLE_PATH, "--to", "sw", "--config", "offline", "--run", run_directory
            ),
            "`kge export`": make_cli_action(
                "export", run_directory, "--format", "sheet", "-o", directory / "sheet.csv"
            ),
        }
        rows = [[name, f"{measure_best_seconds(action):.2f}"] for name, action in actions.items()]
    print_table(["On ten entities", "Seconds"], rows)


if __name__ == "__main__":
    main()
