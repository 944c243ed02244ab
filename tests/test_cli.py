import subprocess
import sys
import zipfile
from pathlib import Path

from tests.helpers import ROOT, SAMPLE, make_item, run_cli, write_items

OFFLINE = ["--config", "offline"]


def test_summary_shows_examples_and_skipped_items():
    result = run_cli("enhance", SAMPLE, "--to", "de", "--to", "ru", *OFFLINE)
    assert (result.returncode, result.stderr) == (0, "")
    assert all(
        text in result.stdout for text in ("München", "Ада Лавлейс", "category: 1 (Q1458083)")
    )


def test_malformed_line_is_located_and_exits_1_after_run_completes():
    lines = SAMPLE.read_text().splitlines()
    lines[1] = lines[1][:90]
    result = run_cli("enhance", "-", "--to", "ru", *OFFLINE, "--run", "run", stdin="\n".join(lines))
    assert result.returncode == 1
    assert "stdin:2:" in result.stderr
    assert "Дуглас Адамс" in Path("run/proposals.jsonl").read_text()


def test_markup_in_names_is_printed_literally():
    write_items("in", [make_item("Q1", sitelinks={"dewiki": "[/b] :smile:"})])
    assert (
        "[/b] :smile:"
        in run_cli("enhance", "in", "--to", "de", *OFFLINE, "--min-confidence", 0).stdout
    )


def test_user_error_is_printed_without_traceback():
    assert run_cli("enhance", "absent.json", "--to", "de", *OFFLINE).stderr == (
        "Error: Cannot read absent.json: No such file or directory.\n"
    )
    assert "Did you mean ja" in run_cli("enhance", SAMPLE, "--to", "jp", *OFFLINE).stderr


def test_help_imports_no_slow_library():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "kge", "--help"],
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    assert not any(name in imports for name in ("sqlalchemy", "ctranslate2", "pydantic", "numpy"))


def test_wheel_runs_outside_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall()
    assert Path("kge/prompts/sentences.toml").is_file()
    # With -m, the unpacked package in the working directory comes before the installed one.
    assert "München" in run_cli("enhance", SAMPLE, "--to", "de", *OFFLINE).stdout
