"""The three downstream tasks before and after a run, against a plain script."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from common import open_scratch_directory, read_items, remove_terms
from rapidfuzz import fuzz, process
from timing import compare_timings, make_cli_action, print_comparisons

import kge
from kge.evaluation.downstream.seen_items import load_seen_item_ids
from kge.models.encoder import DISTILUSE, Encoder, EncoderSettings

LANGUAGE = "de"
ENTITIES_PER_TEST_ITEM = 200
TRAINING_TRIPLES_PER_TEST_ITEM = 4
RELATION = "P106"  # Occupation.


def write_rows(path: Path, rows: list[dict]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_rows(path: Path) -> Iterator[dict]:
    return map(json.loads, path.read_bytes().splitlines())


def write_inputs(test_count: int, directory: Path) -> None:
    """Write a graph in which `test_count` entities lack their terms, task files, and a run."""
    values = {item["id"]: item for item in read_items("corpus/referenced.jsonl.gz")}
    items = read_items("corpus/items-1.jsonl.gz", ENTITIES_PER_TEST_ITEM * test_count)
    heads = [
        entity
        for entity in kge.read(items)
        if LANGUAGE in entity.labels and values.keys() & entity.get_values(RELATION)[:1]
    ]
    seen_ids = load_seen_item_ids()
    test = {entity.id: entity for entity in heads if entity.id not in seen_ids}
    test = dict(list(test.items())[:test_count])
    training = [entity for entity in heads if entity.id not in test]
    triples = [
        {
            "head": head.id,
            "relation": RELATION,
            "tail": head.get_values(RELATION)[0],
            "split": split,
        }
        for split, entities in (
            ("train", training[: TRAINING_TRIPLES_PER_TEST_ITEM * test_count]),
            ("test", test.values()),
        )
        for head in entities
    ]
    mentions = [
        {"entity": entity.id, "mention": entity.labels[LANGUAGE], "left": "Ein Bericht über"}
        for entity in test.values()
    ]
    items_by_id = {row["tail"]: values[row["tail"]] for row in triples}
    items_by_id |= {item["id"]: item for item in items}
    for entity_id in test:
        remove_terms(items_by_id[entity_id], [LANGUAGE])
    write_rows(directory / "questions.jsonl", [{"answers": [entity_id]} for entity_id in test])
    write_rows(directory / "mentions.jsonl", mentions)
    write_rows(directory / "triples.jsonl", triples)
    graph_path = write_rows(directory / "graph.jsonl", list(items_by_id.values()))
    kge.enhance(graph_path, LANGUAGE, config="offline", run=directory / "run", workers=0)


def read_graphs(directory: Path) -> list[dict[str, tuple[str, str]]]:
    """Return the label and description of each entity, before and after the run."""
    before = {
        item["id"]: tuple(
            item.get(field, {}).get(LANGUAGE, {}).get("value", "")
            for field in ("labels", "descriptions")
        )
        for item in read_rows(directory / "graph.jsonl")
    }
    proposals = read_rows(directory / "run/proposals.jsonl")
    added = {row["entity"]: (row["value"], before[row["entity"]][1]) for row in proposals}
    return [before, before | added]


def load_encoder() -> Encoder:
    encoder = Encoder(EncoderSettings(model=DISTILUSE))
    encoder.load()
    return encoder


def compute_gain_interval(before: list[float], after: list[float]) -> np.ndarray:
    gains = np.subtract(after, before, dtype=float)
    resamples = np.random.default_rng(0).choice(gains, (1000, len(gains)))
    return np.percentile(resamples.mean(axis=1), [2.5, 97.5])


def score_questions(directory: Path) -> np.ndarray:
    questions = list(read_rows(directory / "questions.jsonl"))
    return compute_gain_interval(
        *(
            [any(graph[answer][0] for answer in question["answers"]) for question in questions]
            for graph in read_graphs(directory)
        )
    )


def score_mentions(directory: Path) -> np.ndarray:
    encoder, outcomes_by_graph = load_encoder(), []
    for graph in read_graphs(directory):
        names = {entity_id: label.lower() for entity_id, (label, _) in graph.items() if label}
        outcomes_by_graph.append(outcomes := [])
        for row in read_rows(directory / "mentions.jsonl"):
            mention = row["mention"].lower()
            matches = process.extract(mention, names, scorer=fuzz.ratio, score_cutoff=75)
            texts = [", ".join(graph[entity_id]) for _, _, entity_id in matches]
            scores = np.array([similarity / 100 for _, similarity, _ in matches])
            if len(matches) > 1:
                context, *vectors = encoder.embed_texts([f"{row['left']} {mention}", *texts])
                scores += vectors @ context
            outcomes.append(bool(matches) and matches[scores.argmax()][2] == row["entity"])
    return compute_gain_interval(*outcomes_by_graph)


def score_triples(directory: Path) -> np.ndarray:
    encoder, pairs_by_split, ranks_by_graph = load_encoder(), defaultdict(list), []
    for row in read_rows(directory / "triples.jsonl"):
        pairs_by_split[row["split"]].append((row["head"], row["tail"]))
    pairs = pairs_by_split["train"] + pairs_by_split["test"]
    entity_ids = sorted({entity_id for pair in pairs for entity_id in pair})
    tail_ids = sorted({tail_id for _, tail_id in pairs})
    for graph in read_graphs(directory):
        texts = [", ".join(graph[entity_id]) for entity_id in entity_ids]
        vectors = dict(zip(entity_ids, encoder.embed_texts(texts), strict=True))
        heads, tails = (
            np.array([vectors[pair[index]] for pair in pairs_by_split["train"]]) for index in (0, 1)
        )
        weights = np.linalg.solve(heads.T @ heads + np.eye(heads.shape[1]), heads.T @ tails)
        candidates = np.array([vectors[tail_id] for tail_id in tail_ids])
        ranks_by_graph.append(ranks := [])
        for head_id, tail_id in pairs_by_split["test"]:
            scores = candidates @ (vectors[head_id] @ weights)
            ranks.append(np.sum(scores >= scores[tail_ids.index(tail_id)]))
    return compute_gain_interval(*(1 / np.array(ranks) for ranks in ranks_by_graph))


def time_tasks(test_count: int, directory: Path) -> Iterator[list[str]]:
    write_inputs(test_count, directory)
    run_directory = directory / "run"
    for task, script in (
        ("questions", score_questions),
        ("mentions", score_mentions),
        ("triples", score_triples),
    ):
        path = directory / f"{task}.jsonl"
        arguments = "--run", run_directory, f"--{task}", path, "--fallback", "none"
        yield compare_timings(
            f"Downstream, {task}",
            ENTITIES_PER_TEST_ITEM * test_count,
            "a plain script, one measure",
            partial(script, directory),
            partial(kge.evaluate_downstream, run=run_directory, fallback=None, **{task: path}),
            make_cli_action("evaluate", "downstream", *arguments),
        )


def main() -> None:
    rows = []
    for test_count in (10, 100):
        with open_scratch_directory() as directory:
            load_encoder()  # Its download and conversion are not timed.
            rows += time_tasks(test_count, directory)
    print_comparisons("Entities", rows)


if __name__ == "__main__":
    main()
