import shutil
import subprocess
import sys
from pathlib import Path

from tests.helpers import ROOT


def test_runner_selects_scripts_by_prefix_and_continues_after_a_failure():
    Path("benchmarks").mkdir()
    shutil.copy(ROOT / "benchmarks" / "__main__.py", "benchmarks")
    Path("benchmarks/common.py").write_text("TABLE = '| a table |'")
    for name, statement in (("a_bad", "1 / 0"), ("a_good", "print(TABLE)"), ("other", "1 / 0")):
        Path(f"benchmarks/{name}.py").write_text(
            f'from common import TABLE\nif __name__ == "__main__":\n    {statement}\n'
        )
    process = subprocess.run([sys.executable, "benchmarks", "a_"], capture_output=True, text=True)
    markdown_lines = [line for line in process.stdout.splitlines() if line.startswith(("#", "|"))]
    assert markdown_lines == ["## a_bad", "## a_good", "| a table |"]
    assert (process.returncode, process.stderr.splitlines()[-1]) == (1, "Failed: a_bad")
