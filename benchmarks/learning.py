"""`kge learn` and its source: time and memory, and the accuracy on single words.

Phonetisaurus is included as a baseline if it is on the PATH (`pip install phonetisaurus`).
"""

import gzip
import json
import shutil
import subprocess
import time
from functools import partial
from typing import NamedTuple

from common import (
    LABELS_FILE,
    WORK_DIRECTORY,
    get_data_path,
    measure_seconds,
    open_scratch_directory,
    print_table,
    read_items,
)
from scaling import measure_command

import kge
from kge.transliteration.language_pair import WordQuery
from kge.transliteration.model_files import TransliterationModel

TEST_WORD_COUNT = 3000


class ToolResult(NamedTuple):
    prediction_by_word: dict[str, str]
    training_seconds: float
    prediction_seconds: float  # Includes loading the model.
    model_bytes: int


def get_glossary_path(language, split):
    return get_data_path(f"transliteration/en-{language}.{split}.tsv.gz")


def read_word_pairs(language, split):
    with gzip.open(get_glossary_path(language, split), "rt") as lines:
        return [tuple(line.rstrip("\n").split("\t")) for line in lines]


def transliterate_with_kge(language, words, directory):
    start_time = time.perf_counter()
    results = kge.learn(get_glossary_path(language, "train"), language, output=directory)
    model_path, trained_time = results[language].file, time.perf_counter()
    model = TransliterationModel(model_path).get_language_pair_model("en")
    predictions = model.predict_words([WordQuery(word) for word in words])
    return ToolResult(
        {query.word: next(iter(result.options), "") for query, result in predictions.items()},
        trained_time - start_time,
        time.perf_counter() - trained_time,
        model_path.stat().st_size,
    )


def transliterate_with_phonetisaurus(language, words, directory):
    def run_phonetisaurus(subcommand, *arguments, stdin=""):
        options = "--model", "g2p.fst", "--casing", "ignore"
        command = ["phonetisaurus", subcommand, *options, *arguments]
        return subprocess.run(
            command, check=True, cwd=directory, input=stdin, text=True, capture_output=True
        ).stdout

    reserved_characters = set("_|} ")
    lexicon_lines = (
        f"{word} {' '.join(target)}\n"
        for word, target in read_word_pairs(language, "train")
        if reserved_characters.isdisjoint(word + target)
    )
    (directory / "lexicon").write_text("".join(lexicon_lines))
    start_time = time.perf_counter()
    run_phonetisaurus("train", "lexicon")
    trained_time = time.perf_counter()
    rows = map(str.split, run_phonetisaurus("predict", stdin="\n".join(words)).splitlines())
    return ToolResult(
        {word: "".join(letters) for word, *letters in filter(None, rows)},
        trained_time - start_time,
        time.perf_counter() - trained_time,
        (directory / "g2p.fst").stat().st_size,
    )


def evaluate_single_words():
    tools = {"kge": transliterate_with_kge}
    if shutil.which("phonetisaurus"):
        tools["Phonetisaurus"] = transliterate_with_phonetisaurus
    rows = []
    for language in ("ru", "ar", "ja", "zh"):
        pairs = read_word_pairs(language, "dev")[:TEST_WORD_COUNT]
        for tool_name, transliterate in tools.items():
            with open_scratch_directory() as directory:
                result = transliterate(language, [word for word, _ in pairs], directory)
            correct_count = sum(
                result.prediction_by_word.get(word) == expected for word, expected in pairs
            )
            cells = (
                f"{correct_count / len(pairs):.1%}",
                f"{result.training_seconds:.0f}",
                f"{result.prediction_seconds:.1f}",
                f"{result.model_bytes / 1e6:.1f}",
            )
            rows.append([language, tool_name, *cells])
    print_table(["", "", "Accuracy", "Training, s", "Loading and predicting, s", "Model, MB"], rows)


def generate_items(item_count, hidden_language=None):
    """Write real items under new IDs. Each repetition rotates the letters, to create new words."""
    path = WORK_DIRECTORY / f"labeled-{item_count}-{hidden_language}.jsonl"
    items = [item for item in read_items(LABELS_FILE) if "uk" in item["labels"]]
    with path.open("w") as file:
        for position in range(item_count):
            repetition, index = divmod(position, len(items))
            labels = {
                code: {"language": code, "value": rotate_letters(label["value"], repetition)}
                for code, label in items[index]["labels"].items()
                if code != hidden_language
            }
            item = {"type": "item", "id": f"Q{position + 1}", "labels": labels}
            file.write(json.dumps(item) + "\n")
    return path


def rotate_letters(name, offset):
    """Rotate each word of `name` by `offset` letters, keeping its first letter."""
    return " ".join(word[:1] + word[1 + offset :] + word[1 : 1 + offset] for word in name.split())


def measure_row(title, item_count, cli_arguments, api_action):
    usage, api_seconds = measure_command(*cli_arguments), measure_seconds(api_action)
    timings = f"{api_seconds:.1f}", f"{usage.wall_seconds:.1f}"
    return [title, f"{item_count:,}", *timings, f"{usage.peak_megabytes:.0f}"]


def measure_time_and_memory():
    rows = []
    for item_count, sample_size in ((2000, 100_000), (20_000, 100_000), (20_000, 2000)):
        path = generate_items(item_count)
        with open_scratch_directory() as directory:
            arguments = "learn", path, "--to", "uk", "--sample", sample_size, "-o", directory
            action = partial(kge.learn, path, "uk", sample=sample_size, output=directory)
            rows.append(
                measure_row(f"`learn --sample {sample_size}`", item_count, arguments, action)
            )
    for item_count in (2000, 20_000):
        path = generate_items(item_count, hidden_language="uk")
        with open_scratch_directory() as directory:
            options = "--to", "uk", "--config", "offline", "--run", directory / "cli"
            action = partial(kge.enhance, path, "uk", config="offline", run=directory / "api")
            rows.append(measure_row("`enhance`", item_count, ("enhance", path, *options), action))
    print_table(["", "Items", "Seconds, Python", "Seconds, command", "Peak memory, MB"], rows)


def main():
    WORK_DIRECTORY.mkdir(exist_ok=True)
    measure_time_and_memory()
    evaluate_single_words()


if __name__ == "__main__":
    main()
