"""The `offline` preset on one core and on all, and its time, memory and disk use by input size.

Requires Linux, for /proc.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

from common import (
    LABELS_FILE,
    WORK_DIRECTORY,
    measure_seconds,
    open_scratch_directory,
    print_table,
    read_items,
)
from isal import igzip
from reading import generate_dump, read_with_qwikidata
from timing import KGE_COMMAND

import kge

WIKIDATA_ITEM_COUNT = 120_000_000
DUMP_ITEM_COUNT = 30_000
LABELS_PER_SMALL_ITEM = 12
RESUMED_ITEM_COUNT = 100


class ResourceUsage(NamedTuple):
    wall_seconds: float
    driver_cpu_seconds: float  # Reading and storing, which more cores do not speed up.
    total_cpu_seconds: float
    peak_megabytes: float  # The sum of the peaks of all processes.


def generate_small_items(item_count: int) -> Path:
    """Return a cached file of real labels under new IDs, made unique by a numeric suffix."""
    path = WORK_DIRECTORY / f"small-{item_count}.jsonl.gz"
    if path.exists():
        return path
    items, partial_path = read_items(LABELS_FILE), path.with_suffix(".partial")
    repeated_items = ((repetition, item) for repetition in count(1) for item in items)
    WORK_DIRECTORY.mkdir(exist_ok=True)
    with igzip.open(partial_path, "wt") as file:
        for number, (repetition, item) in enumerate(islice(repeated_items, item_count), 1):
            labels = {
                language: f"{label['value']} {repetition}"
                for language, label in islice(item["labels"].items(), LABELS_PER_SMALL_ITEM)
            }
            file.write(json.dumps(item | {"id": f"Q{number}", "labels": labels}) + "\n")
    return partial_path.rename(path)


def measure_enhance(
    input_path: Path, language: str, run_directory: Path, *options: object
) -> ResourceUsage:
    arguments = [input_path, "--to", language, "--config", "offline", "--run", run_directory]
    return measure_command("enhance", *arguments, *options)


def measure_command(*arguments: object) -> ResourceUsage:
    """Run a kge command, polling the memory and CPU time of its processes."""
    start_time, kilobytes_by_pid, cpu_seconds_by_pid = time.perf_counter(), {}, {}
    command = [*KGE_COMMAND, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as driver:
        while driver.poll() is None:
            with suppress(OSError, IndexError):  # A process may exit while its files are read.
                for pid in (driver.pid, *list_child_pids(driver.pid)):
                    kilobytes_by_pid[pid], cpu_seconds_by_pid[pid] = read_process_usage(pid)
            time.sleep(0.05)
    if driver.returncode:
        sys.exit(f"{' '.join(command)} failed with status {driver.returncode}")
    return ResourceUsage(
        wall_seconds=time.perf_counter() - start_time,
        driver_cpu_seconds=cpu_seconds_by_pid[driver.pid],
        total_cpu_seconds=sum(cpu_seconds_by_pid.values()),
        peak_megabytes=sum(kilobytes_by_pid.values()) / 1024,
    )


def list_child_pids(pid: int) -> list[int]:
    paths = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child_pid) for path in paths for child_pid in path.read_text().split()]


def read_process_usage(pid: int) -> tuple[int, float]:
    """Return the peak memory in kilobytes, and the CPU time in seconds."""
    peak_kilobytes = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
    cpu_ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[11:13]
    return int(peak_kilobytes), sum(map(int, cpu_ticks)) / os.sysconf("SC_CLK_TCK")


def measure_disk_bytes(run_directory: Path) -> int:
    return sum(path.stat().st_size for path in run_directory.iterdir())


def measure_speedup(
    language: str, dump_path: Path, baseline_seconds: float
) -> tuple[list[str], list[str]]:
    """Return a row of measurements on the dump, and a row extrapolated to all of Wikidata."""
    with open_scratch_directory() as directory:
        serial_run, parallel_run = directory / "serial", directory / "parallel"
        serial = measure_enhance(dump_path, language, serial_run, "--workers", 0)
        parallel = measure_enhance(dump_path, language, parallel_run)
        expected_proposals = (serial_run / "proposals.jsonl").read_bytes()
        assert (parallel_run / "proposals.jsonl").read_bytes() == expected_proposals
        disk_bytes = measure_disk_bytes(parallel_run)
        gap_count = kge.Run(parallel_run).summary.languages[language].unlabelled
    measured_row = [
        language,
        f"{gap_count / DUMP_ITEM_COUNT:.0%}",
        f"{serial.wall_seconds:.1f}",
        f"{parallel.wall_seconds:.1f}",
        f"{serial.wall_seconds / parallel.wall_seconds:.2f}",
        f"{parallel.wall_seconds / baseline_seconds:.2f}",
        f"{parallel.peak_megabytes:.0f}",
    ]
    scale = WIKIDATA_ITEM_COUNT / DUMP_ITEM_COUNT
    durations = parallel.total_cpu_seconds, parallel.wall_seconds, parallel.driver_cpu_seconds
    extrapolated_row = [
        language,
        *(f"{seconds * scale / 3600:.0f}" for seconds in durations),
        f"{disk_bytes * scale / 1e9:.0f}",
    ]
    return measured_row, extrapolated_row


def measure_growth(name: str, input_path: Path, item_count: int, options: list[str]) -> list[str]:
    """Run all but the last `RESUMED_ITEM_COUNT` items, then resume the run for those."""
    with open_scratch_directory() as directory:
        run_directory, limit = directory / "run", item_count - RESUMED_ITEM_COUNT
        initial = measure_enhance(input_path, "sw", run_directory, "--limit", limit, *options)
        resumed = measure_enhance(input_path, "sw", run_directory, *options)
        assert kge.Run(run_directory).summary.entities == item_count
        disk_bytes = measure_disk_bytes(run_directory)
    return [
        f"{item_count:,} {name}",
        f"{initial.wall_seconds:.1f}",
        f"{initial.total_cpu_seconds / item_count * 1e6:.0f}",
        f"{initial.peak_megabytes:.0f}",
        f"{disk_bytes / item_count:,.0f}",
        f"{resumed.wall_seconds:.1f}",
    ]


def print_speedup_tables(dump_path: Path) -> None:
    baseline_seconds = measure_seconds(partial(read_with_qwikidata, dump_path))
    row_pairs = [measure_speedup(code, dump_path, baseline_seconds) for code in ("sw", "ru")]
    measured_rows, extrapolated_rows = zip(*row_pairs, strict=True)
    time_columns = ["One process, s", "All cores, s", "Speedup", "Time / qwikidata's reading"]
    print_table(["Target", "Items with a gap", *time_columns, "Peak memory, MB"], measured_rows)
    cost_columns = ["CPU hours", "Hours on these cores", "Minimum hours", "Disk, GB"]
    print_table([f"{WIKIDATA_ITEM_COUNT:,} items", *cost_columns], extrapolated_rows)


def print_growth_table(dump_path: Path, item_counts: list[int], database_url: str | None) -> None:
    options = ["--database", database_url] if database_url else []
    rows = [
        measure_growth("small", generate_small_items(item_count), item_count, options)
        for item_count in item_counts
    ]
    rows.append(measure_growth("whole", dump_path, DUMP_ITEM_COUNT, options))
    columns = ["Seconds", "CPU µs per entity", "Peak memory, MB", "Disk bytes per entity"]
    print_table(["Entities", *columns, "Resuming, s"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[30_000, 300_000])
    parser.add_argument("--database", help="PostgreSQL URL for the growth runs; not cleaned up")
    parser.add_argument("--only", choices=["cores", "growth"])
    arguments = parser.parse_args()
    dump_path = generate_dump(DUMP_ITEM_COUNT)
    if arguments.only != "growth":
        print_speedup_tables(dump_path)
    if arguments.only != "cores":
        print_growth_table(dump_path, arguments.sizes, arguments.database)


if __name__ == "__main__":
    main()
