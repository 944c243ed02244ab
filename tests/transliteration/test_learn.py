"""Training with `kge learn` for Mongolian, a language without a shipped model."""

import json
import zipfile
from itertools import product
from pathlib import Path

import pytest

import kge
from kge.errors import InputError, SourceUnavailableError
from kge.transliteration.language_pair import WordQuery
from kge.transliteration.model_files import TransliterationModel
from tests.helpers import (
    disable_confidence_threshold,
    get_proposal_values,
    make_item,
    run_cli,
    write_items,
)

GIVEN_NAMES = {
    "Anna": "Анна",
    "Boris": "Борис",
    "Marta": "Марта",
    "Viktor": "Виктор",
    "Dina": "Дина",
}
SURNAMES = {
    "Kovak": "Ковак",
    "Lemon": "Лемон",
    "Petri": "Петри",
    "Sander": "Сандер",
    "Rubin": "Рубин",
}
FULL_NAMES = [
    (f"{given_name} {surname}", f"{SURNAMES[surname]}, {GIVEN_NAMES[given_name]}")
    for given_name, surname in product(GIVEN_NAMES, SURNAMES)
]


def make_training_items():
    people = [
        make_item(f"Q{index}", {"en": english, "mn": mongolian}, classes=["Q5"])
        for index, (english, mongolian) in enumerate(FULL_NAMES, 1)
    ]
    stations = [
        make_item(f"Q{index}", {"en": f"{english} railway station", "mn": f"{mongolian} өртөө"})
        for index, (english, mongolian) in enumerate(SURNAMES.items(), 100)
    ]
    return people + stations


def make_config():
    """Return a configuration that uses the default output directory of `kge.learn`."""
    return disable_confidence_threshold(
        {"extends": "offline", "sources": {"learned": {"model": "learned"}}}
    )


def propose_values(*items, **options):
    return get_proposal_values(kge.enhance(items, "mn", config=make_config(), **options))


def load_training_ids(learned_model):
    return TransliterationModel(learned_model.file).training_entity_ids


def test_cli_learns_transliteration_word_order_and_templates():
    process = run_cli("learn", write_items("items.jsonl", make_training_items()), "--to", "mn")
    assert process.returncode == 0, process.stderr
    assert "sources.learned.model=learned" in process.stdout
    assert "mn has only 30 training names and 0 glossary words" in process.stderr
    assert propose_values(
        make_item("Q901", {"en": "Dina Martin"}, classes=["Q5"]),
        make_item("Q902", {"mul": "Boris Lovak"}, classes=["Q5"]),
        make_item("Q903", {"en": "Verona railway station"}),
    ) == ["Дина Мартин", "Борис Ловак", "Верона өртөө"]


def learn_from_glossary(file_name, header, separator):
    rows = [*GIVEN_NAMES.items(), *SURNAMES.items(), ("Anna Kovak", "Анна Ковак")]
    Path(file_name).write_text(header + "\n\n".join(map(separator.join, rows)), newline="")
    return kge.learn(file_name, "mn")["mn"]


@pytest.mark.parametrize(
    ("file_name", "header", "separator"),
    [
        ("names.csv", "en,mn\n", ","),
        ("names.csv", "\ufeffOur names\r\n\r\n;\r\nEN; mn\r\n", ";"),
        ("names.csv", "English,Mongolian,notes\n", ","),
        ("en-mn.tsv", "", "\t"),
        ("EN_MN.txt", "My list\n\n", "\t"),
    ],
)
def test_glossary_formats_give_identical_models(file_name, header, separator):
    expected_bytes = learn_from_glossary("clean.tsv", "en\tmn\n", "\t").file.read_bytes()
    model = learn_from_glossary(file_name, header, separator)
    assert (model.names, model.words, model.file.read_bytes()) == (1, 10, expected_bytes)
    assert propose_values(make_item("Q1", {"en": "Dina Martin"}, classes=["Q5"])) == ["Дина Мартин"]


def test_glossary_in_a_code_page_is_read_with_its_encoding():
    Path("names.csv").write_text("en,mn\nAnna,Анна\nDina,Дина\n", encoding="cp1251")
    with pytest.raises(InputError, match="--encoding"):
        kge.learn("names.csv", "mn")
    assert kge.learn("names.csv", "mn", encoding="cp1251")["mn"].words == 2


def test_model_takes_precedence_and_the_shipped_one_covers_the_rest():
    kge.learn(
        [
            make_item(f"Q{index}", {"en": "Anna Linden", "ka": "ანნა ლინდენ"}, classes=["Q5"])
            for index in range(1, 9)
        ],
        "ka",
    )
    people = [
        make_item(f"Q9{index}", {"en": name}, classes=["Q5"])
        for index, name in enumerate(["Anna Linden", "Robert Kalman"])
    ]
    run = kge.enhance(people, "ka", config=make_config())
    assert get_proposal_values(run) == ["ანნა ლინდენ", "რობერტ კალმანი"]


def test_one_asteroid_does_not_teach_a_translation_of_its_name():
    names = [
        f"{given_name}{surname.lower()}" for given_name, surname in product(GIVEN_NAMES, SURNAMES)
    ]
    items = [
        make_item(f"Q{number}", {"en": f"{number} {name}", "zh": f"小行星{number}"})
        for number, name in enumerate(["Ramsden", *names], 8001)
    ]
    model = TransliterationModel(kge.learn(items, "zh")["zh"].file).get_language_pair_model("en")
    (prediction,) = model.predict_words([WordQuery("Ramsden")]).values()
    assert "小行星" not in prediction.options


def test_extra_glossary_cell_is_reported_with_its_line_number():
    Path("names.csv").write_text("en,mn\nAnna,Анна\nAnna Kovak,Ковак, Анна\n")
    with pytest.raises(InputError, match="names.csv:3: more cells"):
        kge.learn("names.csv", "mn")


def test_numeric_id_column_is_not_read_as_indonesian():
    Path("names.csv").write_text("id,en,mn\n1,Anna,Анна\n2,Dina,Дина\n")
    assert kge.learn("names.csv", "mn")["mn"].sources == ("en",)


@pytest.mark.parametrize(
    ("file_name", "message"),
    [("mn-en.csv", "Mongolian is in another script"), ("names.csv", "not a glossary either")],
)
def test_glossary_with_swapped_or_missing_languages_is_rejected(file_name, message):
    Path(file_name).write_text("Anna,Анна\nDina,Дина\n")
    with pytest.raises(InputError, match=message):
        kge.learn(file_name, "mn")


def test_entity_table_is_not_detected_as_glossary():
    Path("en-mn.csv").write_text("id,language,label\na,en,Anna\na,mn,Анна\n")
    assert load_training_ids(kge.learn("en-mn.csv", "mn")["mn"]) == {"a"}


def test_language_without_training_data_leaves_existing_models_unchanged():
    original_bytes = kge.learn(make_training_items(), "mn")["mn"].file.read_bytes()
    with pytest.raises(InputError, match="both in ka and in another language"):
        kge.learn(make_training_items()[:3], "ka,mn")
    assert Path("learned/mn.zip").read_bytes() == original_bytes


def test_sample_is_bounded_and_independent_of_order_and_duplicates():
    first = kge.learn(make_training_items(), "mn", sample=10, output="a")["mn"]
    second = kge.learn(make_training_items()[::-1] * 2, "mn", sample=10, output="b")["mn"]
    assert first.names == 10
    assert first.file.read_bytes() == second.file.read_bytes()


def test_leave_out_excludes_entities_and_their_glossary_words():
    Path("names/gold").mkdir(parents=True)
    Path("names/gold/mn.json").write_text(
        json.dumps({"wikidata_id": "Q2", "correct_values": ["Тимур"]})
    )
    Path("en-mn.tsv").write_text("timur\tтимур\nkovak\tковак\nsara\tсара\n")
    items = make_training_items()
    model = kge.learn([*items, "en-mn.tsv"], "mn", leave_out=["names", items[0]])["mn"]
    assert model.words == 1
    assert {"Q1", "Q2", "Q3"} & load_training_ids(model) == {"Q3"}


def test_evaluation_excludes_training_entities():
    people = make_training_items()[: len(FULL_NAMES)]
    training_ids = load_training_ids(kge.learn(people, "mn", hold_out=40)["mn"])
    result = kge.evaluate_hidden(people, "mn", config=make_config())["mn"].overall
    assert 0 < result.items == len(people) - len(training_ids) < len(people)
    assert result.top_right == 100
    kge.learn(people, "mn")
    for evaluate in (kge.evaluate_hidden, kge.calibrate):
        with pytest.raises(
            InputError, match="only 25 items that the learned model for mn has seen"
        ):
            evaluate(people, "mn", config=make_config())


def test_resume_is_rejected_after_retraining():
    person = make_item("Q901", {"en": "Dina Martin"}, classes=["Q5"])
    kge.learn(make_training_items(), "mn")
    propose_values(person, run="run")
    kge.learn(make_training_items()[:9], "mn")
    with pytest.raises(kge.KgeError, match="differs in models.learned"):
        propose_values(person, run="run")


def write_newer_format_version(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("about.json", '{"format": 3, "language": "mn", "sources": {}}')


@pytest.mark.parametrize(
    ("invalidate", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-40]), "mn.zip is corrupt"),
        (
            lambda path: path.write_bytes(path.read_bytes().replace(b"\x00\x5d", b"\x00\xff")),
            "mn.zip is corrupt",
        ),
        (lambda path: path.rename(path.with_stem("ka")), "contains a model for mn"),
        (Path.unlink, "contains no model"),
        (write_newer_format_version, "later kge"),
    ],
)
def test_invalid_model_file_fails_the_run_at_startup(invalidate, message):
    invalidate(kge.learn(make_training_items(), "mn")["mn"].file)
    with pytest.raises((InputError, SourceUnavailableError), match=message):
        propose_values(make_item("Q901", {"en": "Dina Martin"}))
