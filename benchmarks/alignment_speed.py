"""Embedding speed against sentence-transformers, and end-to-end times of the align commands."""

import gzip
import json
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from anyascii import anyascii
from common import LABELS_FILE, get_data_path, measure_seconds, print_table
from rapidfuzz import fuzz
from sentence_transformers import SentenceTransformer
from timing import compare_timings, copy_first_lines, make_cli_action, print_comparisons

import kge
from kge.align.corpus import read_sentences
from kge.io.files import write_json_lines
from kge.models.encoder import LABSE, Encoder, EncoderSettings

BASELINE_NAME = "sentence-transformers"


def compare_embedding_speed():
    """Use distinct names only, so that kge gains nothing from deduplication."""
    entities = kge.read(get_data_path(LABELS_FILE), limit=400)
    labels = (entity.labels.get(code) for entity in entities for code in ("en", "ru", "ja"))
    names = list(dict.fromkeys(filter(None, labels)))
    # The baseline runs first: its speed halves once CTranslate2 is loaded in the same process.
    baseline = SentenceTransformer(LABSE, device="cpu")
    expected_vectors = baseline.encode(names, normalize_embeddings=True)
    baseline_seconds = measure_seconds(partial(baseline.encode, names))
    encoder = Encoder(EncoderSettings(device="cpu"))
    encoder.load()
    cosines = (encoder.embed_texts(names) * expected_vectors).sum(axis=1)
    kge_seconds = measure_seconds(partial(encoder.embed_texts, names))
    rates = [f"{len(names) / seconds:.0f}/s" for seconds in (baseline_seconds, kge_seconds)]
    print_table(
        ["Names", BASELINE_NAME, "kge", "Speedup", "Mean cosine"],
        [[len(names), *rates, f"{baseline_seconds / kge_seconds:.1f}", f"{cosines.mean():.3f}"]],
    )


def write_corpus(directory, language, sentence_count):
    path = directory / f"{language}.jsonl"
    sentences = read_sentences(get_data_path(f"parallel/pud.{language}.iob2.gz"))
    records = ({"text": sentence.text, "spans": sentence.spans} for sentence in sentences)
    write_json_lines(path, islice(records, sentence_count))
    return path


def read_label_groups(path):
    """Return a pair of English and Russian name lists for each item."""
    with gzip.open(path) as lines:
        label_sets = [json.loads(line)["labels"] for line in lines]
    return [
        ([labels["en"]["value"]], [labels["ru"]["value"]])
        for labels in label_sets
        if "en" in labels and "ru" in labels
    ]


def read_span_groups(*paths):
    """Return a pair of span text lists for each sentence pair that has spans on both sides."""
    sides = (
        [
            [span["text"] for span in json.loads(line)["spans"]]
            for line in path.read_bytes().splitlines()
        ]
        for path in paths
    )
    return [group for group in zip(*sides, strict=True) if all(group)]


def match_by_spelling(read_groups):
    return [
        max(targets, key=lambda target: fuzz.ratio(anyascii(source), anyascii(target)))
        for sources, targets in read_groups()
        for source in sources
    ]


def match_by_embedding(read_groups):
    """Load the model, as kge's functions do, and find the nearest target of each source name."""
    groups = read_groups()
    names = list({name for group in groups for side in group for name in side})
    vectors = SentenceTransformer(LABSE, device="cpu").encode(names, normalize_embeddings=True)
    index_by_name = {name: index for index, name in enumerate(names)}
    for group in groups:
        sources, targets = (vectors[[index_by_name[name] for name in side]] for side in group)
        (sources @ targets.T).argmax(axis=1)


def time_commands(directory, executor):
    output_path = directory / "out.jsonl"

    def match_in_subprocess(read_groups):
        executor.submit(match_by_embedding, read_groups).result()

    for item_count in (10, 3000):
        input_path = directory / "labels.jsonl.gz"
        copy_first_lines(get_data_path(LABELS_FILE), item_count, input_path)
        for scorer, baseline_name, baseline in (
            ("combined", BASELINE_NAME, match_in_subprocess),
            ("lexical", "RapidFuzz", match_by_spelling),
        ):
            options = "--languages", "en,ru", "--scorer", scorer, "-o", output_path
            yield compare_timings(
                f"Labels, {scorer}",
                item_count,
                baseline_name,
                partial(baseline, partial(read_label_groups, input_path)),
                partial(kge.align_labels, input_path, "en,ru", output_path, scorer=scorer),
                make_cli_action("align", "labels", input_path, *options),
            )
    for sentence_count, find in ((10, False), (1000, False), (10, True), (100, True)):
        paths = [write_corpus(directory, language, sentence_count) for language in ("en", "ru")]
        if sentence_count == 10:  # Exclude the model's download and conversion from the timing.
            kge.align_text(*paths, output_path, find=find)
        yield compare_timings(
            "Text, `--find`" if find else "Text",
            sentence_count,
            f"{BASELINE_NAME}, given the spans" if find else BASELINE_NAME,
            partial(match_in_subprocess, partial(read_span_groups, *paths)),
            partial(kge.align_text, *paths, output_path, find=find),
            make_cli_action(
                "align", "text", *paths, "-o", output_path, *(["--find"] if find else [])
            ),
        )


def main():
    compare_embedding_speed()
    # The baseline runs in a separate process, because CTranslate2 would slow it down.
    with (
        TemporaryDirectory() as directory,
        ProcessPoolExecutor(1, get_context("spawn")) as executor,
    ):
        executor.submit(int).result()  # Start the process before timing.
        print_comparisons("Entities or sentences", time_commands(Path(directory), executor))


if __name__ == "__main__":
    main()
