"""Reading N-Triples labels, against rdflib: CPU time and peak memory at two sizes."""

import os
import subprocess
import sys
from pathlib import Path

from common import open_scratch_directory

LANGUAGES = ("en", "de", "fr", "ru")
PROGRAMS = {
    "kge": "import kge; print(sum(len(entity.labels) for entity in kge.read('{}')))",
    "rdflib": "import rdflib; print(len(rdflib.Graph().parse('{}')))",
}


def write_labels(path: Path, label_count: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        for index in range(label_count):
            concept, language_index = divmod(index, len(LANGUAGES))
            file.write(
                f"<http://example.org/thesaurus/c{concept}> "
                "<http://www.w3.org/2004/02/skos/core#prefLabel> "
                f'"Bodenökologie {index}"@{LANGUAGES[language_index]} .\n'
            )


def measure_program(program: str, label_count: int) -> tuple[float, int]:
    """Return the CPU seconds and peak megabytes of a new process, including its start."""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        assert int(process.stdout.read()) == label_count
        _, _, usage = os.wait4(process.pid, 0)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10


if __name__ == "__main__":
    print("| Labels | kge | rdflib | Speed-up |\n|---|---|---|---|")
    with open_scratch_directory() as directory:
        for count in (100_000, 1_000_000):
            write_labels(labels_path := directory / "labels.nt", count)
            results = [
                measure_program(text.format(labels_path), count) for text in PROGRAMS.values()
            ]
            cells = " | ".join(f"{seconds:.1f} s, {size:,} MB" for seconds, size in results)
            print(f"| {count:,} | {cells} | {results[1][0] / results[0][0]:.1f} |", flush=True)
