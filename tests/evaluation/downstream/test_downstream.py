import json
from pathlib import Path

import pytest

import kge
from kge.api.options import prepare_job
from kge.errors import ConfigError, InputError, OutputError, SourceUnavailableError
from kge.evaluation.downstream.embedding import Embedder
from kge.evaluation.downstream.experiment import SEEN_REASON
from kge.evaluation.downstream.hidden_experiment import open_hidden_experiment
from kge.evaluation.downstream.seen_items import load_seen_item_ids
from kge.evaluation.downstream.task_files import Mention, Question, read_task_items
from kge.evaluation.examples import get_training_entity_ids
from kge.models.encoder import DISTILUSE, Encoder
from kge.transliteration.training_data import get_hash_percentile
from tests.helpers import make_item, require_model, run_cli, write_items
from tests.run_helpers import UNREACHABLE_WIKIBASE, create_run, make_addition, save_decision

# No model has seen these IDs.
COLOGNE, MUNICH, VIENNA, BONN, PLANET, ELEMENT = (f"Q90000000{digit}" for digit in range(6))
SEEN_ID = min(get_training_entity_ids(kge.load_config("offline"), "de"))
ITEMS = [
    make_item(COLOGNE, {"en": "Cologne"}),
    make_item(MUNICH, {"en": "Munich"}),
    make_item(VIENNA, {"en": "Vienna"}),
    make_item(BONN, {"en de": "Bonn"}),
]
KOELN, MONACO = make_addition(COLOGNE, "Köln"), make_addition(MUNICH, "Monaco", confidence=0.6)
QUESTIONS = f"answers,names\n{COLOGNE},Köln|Cöln\n{MUNICH},München\n{VIENNA},Wien\n{BONN},Bonn\n"
OFFLINE = {"config": "offline", "settings": UNREACHABLE_WIKIBASE}


def write_file(text, name="task.csv"):
    Path(name).write_text(text)
    return name


def get_values(result, task="question_answering", language="de"):
    """Return the value of each measure on each graph."""
    return {
        name: [percentage.value for percentage in measure.list_percentages()]
        for name, measure in result.tasks[task][language].measures.items()
    }


@pytest.fixture
def run():
    return create_run(ITEMS, [KOELN, MONACO])


def test_questions_are_scored_before_and_after_a_run(run):
    result = kge.evaluate_downstream(run=run, questions=write_file(QUESTIONS))
    assert "| Question answering | Before | After | Gain |" in result.format("markdown")
    assert get_values(result) == {
        "entity_coverage": [25, 75],
        "name_coverage": [20, 40],
        "answerable": [25, 75],
        "fall_in_unanswerable": [0, 66.67],
        "answered_correctly": [25, 50],
    }


def test_review_decisions_and_min_confidence_select_the_changes(run):
    options = {"run": run, "questions": write_file(QUESTIONS)}
    confident = kge.evaluate_downstream(**options, min_confidence=0.8)
    assert get_values(confident)["entity_coverage"] == [25, 50]
    save_decision(run, MONACO, result="München")
    save_decision(run, KOELN, "rejected")
    values = get_values(kge.evaluate_downstream(**options))
    assert values["entity_coverage"] == values["answered_correctly"] == [25, 50]


def test_correct_names_come_from_the_reference_if_questions_have_none(run):
    questions = write_file(f"answers\nhttp://www.wikidata.org/entity/{COLOGNE}\n{MUNICH}\nQ0\n")
    result = kge.evaluate_downstream(run=run, questions=questions)
    assert "name_coverage" not in get_values(result)
    assert "--reference" in result.tasks["question_answering"]["de"].notes[0]
    reference = write_file(f"id,de\n{COLOGNE},Köln\n{MUNICH},München\n", "real.csv")
    result = kge.evaluate_downstream(run=run, questions=questions, reference=reference)
    assert get_values(result)["name_coverage"] == [0, 50, 100]
    assert result.tasks["question_answering"]["de"].left_out == {
        "the entity is not in the graph": 1
    }


def test_filled_item_that_a_model_was_fitted_on_is_left_out():
    run = create_run([*ITEMS, make_item(SEEN_ID, {"en": "Ulm"})], [make_addition(SEEN_ID, "Ulm")])
    result = kge.evaluate_downstream(run=run, questions=write_file(f"{QUESTIONS}{SEEN_ID},Ulm\n"))
    assert result.tasks["question_answering"]["de"].left_out == {SEEN_REASON: 1}
    assert get_values(result)["entity_coverage"] == [25, 25]


def test_changed_input_is_refused_unless_it_is_passed_explicitly(run):
    write_items("items.jsonl", ITEMS[:2])
    options = {"run": run, "questions": write_file(QUESTIONS)}
    with pytest.raises(InputError, match="missing or changed. Pass the graph"):
        kge.evaluate_downstream(**options)
    assert get_values(kge.evaluate_downstream("items.jsonl", **options))["answerable"] == [0, 100]


@pytest.mark.parametrize(
    ("options", "error_type", "message"),
    [
        ({"questions": ()}, ConfigError, "Specify a task"),
        ({"config": "offline"}, ConfigError, "`config` does not apply to an existing run"),
        ({"to": "fr"}, ConfigError, "This run is for de, not for fr"),
        ({"run": None, "reference": "items.jsonl"}, ConfigError, "--reference requires --run"),
        ({"output": "items.jsonl"}, OutputError, "input"),
        ({"output": "task.csv"}, OutputError, "is also an input"),
        ({"questions": "french.csv"}, InputError, "can be scored in de. They are in fr"),
    ],
)
def test_invalid_options_are_refused(run, options, error_type, message):
    write_file(f"answers,language\n{BONN},fr\n", "french.csv")
    with pytest.raises(error_type, match=message):
        kge.evaluate_downstream(**{"run": run, "questions": write_file(QUESTIONS)} | options)


def test_command_hides_and_fills_terms_and_explains_its_result():
    items = [
        make_item(BONN, {"en de fr it nl sv": "Bonn"}),
        # Only terms that must be hidden give the German name away.
        make_item(VIENNA, {"zh": "维也纳", "de de-at mul": "Wien"}, sitelinks={"dewiki": "Wien"}),
        make_item(MUNICH, {"en": "Munich"}),
        make_item(SEEN_ID, {"en de": "Ulm"}),
    ]
    questions = write_file("\n".join(["answers", *(item["id"] for item in items)]))
    process = run_cli(
        *("evaluate", "downstream", write_items("items.jsonl", items), "--to", "de"),
        *("--config", "offline", "--questions", questions, "-o", "out/result.json"),
    )
    output = " ".join(process.stdout.split())
    assert "Hidden Filled Real Gain 95% interval" in output, process.stderr
    assert "de name coverage 0.0 50.0 100.0 +50.0 0.0 to 100.0" in output
    assert "name coverage: Correct names of the answers" in output
    assert f"{SEEN_REASON} (1)" in output
    saved = json.loads(Path("out/result.json").read_text())["tasks"]["question_answering"]["de"]
    assert saved["left_out"] == {"the entity has no label to hide": 1, SEEN_REASON: 1}


async def test_hidden_label_is_not_read_as_the_value_of_a_statement():
    band = make_item(VIENNA, {"en": "The Moles", "de": "Die Maulwürfe"})
    album = make_item(
        BONN, {"en de": "Dig"}, {"de": "Album"}, classes=["Q482994"], P175=[{"id": VIENNA}]
    )

    async def fill_description(hidden_ids):
        job = prepare_job([album, band], "de", OFFLINE | {"fields": "labels,descriptions"})
        async with open_hidden_experiment(*job, None) as experiment:
            graphs = await experiment.build_graphs({"de": dict.fromkeys(hidden_ids, ())})
        return graphs["de"].after[BONN].descriptions.get("de", "")

    assert "Maulwürfe" in await fill_description([BONN])
    assert "Maulwürfe" not in await fill_description([BONN, VIENNA])


async def test_test_triple_is_removed_before_a_description_is_written():
    statements = {"P106": [{"id": "Q36180"}], "P27": [{"id": "Q142"}], "P21": [{"id": "Q6581097"}]}
    item = make_item(BONN, {"en de": "Paul Roux"}, {"de": "Autor"}, classes=["Q5"], **statements)
    options = OFFLINE | {"fields": "labels,descriptions"}
    async with open_hidden_experiment(*prepare_job([item], "de", options), None) as experiment:
        with_triple = (await experiment.build_graphs({"de": {BONN: ()}}))["de"]
        without_triple = (await experiment.build_graphs({"de": {BONN: ("Q142",)}}))["de"]
    assert "französisch" in with_triple.after[BONN].descriptions["de"]
    assert "franz" not in without_triple.after[BONN].descriptions.get("de", "")


@pytest.mark.parametrize(
    "options",
    [
        {"config": {"sources": {"mt": {"type": "translation", "model": "./absent"}}}},
        {"config": "offline", "model": "./absent", "statements": True},
    ],
)
def test_missing_model_is_reported_before_the_graph_is_read(options):
    graph = write_file(f"{json.dumps(ITEMS[0])}\nnot JSON\n", "items.jsonl")
    with pytest.raises(SourceUnavailableError, match="absent"):
        kge.evaluate_downstream(graph, "de", questions=write_file(QUESTIONS), **options)


def test_linker_uses_new_names_and_descriptions():
    items = [make_item(id_, {"en": name}) for id_, name in ((PLANET, "Mercury"), (ELEMENT, "Hg"))]
    descriptions = {PLANET: "планета Солнечной системы", ELEMENT: "бог в римской мифологии"}
    proposals = [make_addition(id_, "Меркурий", language="ru") for id_ in descriptions] + [
        make_addition(id_, text, "description", language="ru") for id_, text in descriptions.items()
    ]
    mentions = write_file(
        "left,mention,right,entity\n"
        f"Зонд вышел на орбиту,Меркурия,вблизи Солнца,{PLANET}\n"
        f"Римляне молились богу,Меркурию,в храме,{ELEMENT}\n"
    )
    run = create_run(items, proposals, to="ru")
    result = kge.evaluate_downstream(run=run, mentions=mentions, model=require_model(DISTILUSE))
    expected = {"candidate_recall": [0, 100], "accuracy": [0, 100]}
    assert get_values(result, "entity_linking", "ru") == expected
    assert any("not the paper's mGENRE and Align-KGC" in note for note in result.notes)


def test_completion_gains_from_labels_only_without_the_fallback():
    rows = [
        ("dog", "Hund", "animal", "train"),
        ("cat", "Katze", "animal", "train"),
        ("car", "Auto", "vehicle", "train"),
        ("bus", "Bus", "vehicle", "train"),
        ("puppy", "", "animal", "test"),
        ("truck", "", "vehicle", "test"),
    ]
    terms = "".join(f"{english},{english},{german}\n" for english, german, *_ in rows)
    graph = write_file(f"id,en,de\nanimal,animal,Tier\nvehicle,vehicle,Fahrzeug\n{terms}", "g.csv")
    triples = "".join(f"{head},is a,{tail},{split}\n" for head, _, tail, split in rows)
    run = create_run(
        graph, [make_addition("puppy", "Hündchen"), make_addition("truck", "Lastauto")]
    )
    result = kge.evaluate_downstream(
        run=run,
        triples=write_file(f"head,relation,tail,split\n{triples}"),
        model=require_model(DISTILUSE),
    )
    values = get_values(result, "graph_completion")
    assert values["mrr"] == [75, 100]
    assert values["hits_at_1"] == [50, 100]
    assert values["mrr_with_fallback"] == [100, 100]


def test_each_distinct_text_is_encoded_once(monkeypatch):
    embedder, encoded_texts = Embedder(require_model(DISTILUSE)), []
    embed_texts = Encoder.embed_texts

    def record_texts(encoder, texts):
        encoded_texts.extend(texts)
        return embed_texts(encoder, texts)

    monkeypatch.setattr(Encoder, "embed_texts", record_texts)
    first, second = embedder.embed_texts(["Ulm", "", "Ulm"]), embedder.embed_texts(["Bonn", "Ulm"])
    assert encoded_texts == ["Ulm", "Bonn"]
    assert (first[0] == second[1]).all()
    assert not first[1].any()


@pytest.mark.parametrize("field", ["label", "description"])
def test_seen_items_include_what_shipped_models_record_and_no_held_out_item(field):
    """If this fails, run `python -m training.seen_items`."""
    seen_ids = load_seen_item_ids()
    training_ids = get_training_entity_ids(kge.load_config("offline"), "ru", field)
    assert {id_ for id_ in training_ids if id_.startswith("Q")} <= seen_ids
    assert min(map(get_hash_percentile, seen_ids)) == 12


def test_public_task_files_are_read_whole(data):
    mention_paths = [data / f"downstream/{name}-mentions.jsonl.gz" for name in ("nerel", "newseye")]
    assert len(read_task_items([data / "downstream/mkqa-questions.jsonl.gz"], Question)) == 4223
    assert len(read_task_items(mention_paths, Mention)) == 32426 + 20470
