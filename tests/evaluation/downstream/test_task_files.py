import csv
import json
from pathlib import Path

import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kge.errors import InputError
from kge.evaluation.downstream.task_files import Mention, Question, Triple, read_task_items
from kge.languages.text import normalize_text

QUESTIONS = [Question(("Q1", "Q2"), ("Köln", "Bonn"), language="de"), Question(("17",))]


def read_text(text, item_type, encoding="utf-8"):
    Path("task.txt").write_text(text, encoding)
    return read_task_items(["task.txt"], item_type)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("answers,names,language\nQ1|Q2,Köln|Bonn,de\n17,,\n", "utf-8"),
        ("Quiz\r\n\r\nLanguage;Answers;Names\r\nDE; Q1 | Q2 ;Köln|Bonn|\r\n;17\r\n", "utf-16"),
        (
            '{"answers": ["Q1", "Q2"], "names": "Köln|Bonn", "language": "de-DE", "id": 1}\n\n'
            '{"answers": 17, "names": null}\n',
            "utf-8-sig",
        ),
    ],
)
def test_tables_and_json_lines_give_the_same_questions(text, encoding):
    assert read_text(text, Question, encoding) == QUESTIONS


def test_workbook_is_read_like_a_table():
    with xlsxwriter.Workbook("triples.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["head", "relation", "tail", "split"])
        sheet.write_row(1, 0, [1, "in", "Q2", "Test"])
        workbook.add_worksheet()
    assert read_task_items(["triples.xlsx"], Triple) == [Triple("1", "in", "Q2", "test")]


@pytest.mark.parametrize(
    ("text", "item_type", "message"),
    [
        ("", Question, "task.txt: no header row has the columns answers"),
        ("answers\n", Question, "task.txt has no rows with answers"),
        ('{"answers": []}', Question, "task.txt:1: .*missing required field `answers`"),
        ('{"answers": [true]}', Question, "task.txt:1: Expected `str`, got `bool`"),
        ('[\n{"answers": ["Q1"]}\n]', Question, "task.txt:1: .*one JSON object per line"),
        ("mention,entity\nUlm,Q1\nBonn,\n", Mention, "task.txt:3: .*field `entity`"),
        ("mention,entity\nUlm,Q1\nUlm, Donau,Q1\n", Mention, "task.txt:3: .*more cells"),
        ("mention,entity,language\nUlm,Q1,xx\n", Mention, "task.txt:2: 'xx' is not"),
        (f"mention,entity\n{'a' * 1001},Q1\n", Mention, "task.txt:2: .*length <= 1000"),
        ("head,relation,tail,split\nQ1,in,Q2,tset\n", Triple, "task.txt:2: .*'tset'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_file_is_refused_with_its_location(text, item_type, message):
    with pytest.raises(InputError, match=message):
        read_text(text, item_type)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.text(st.characters(exclude_categories=["Cs", "Cc"]), max_size=12).filter(normalize_text),
    st.text('ab ,;"\t', max_size=8),
)
def test_mention_survives_a_round_trip_through_both_formats(text, left):
    row = {"entity": "Q1", "mention": text, "left": left}
    with Path("mentions.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([row.keys(), row.values()])
    Path("mentions.jsonl").write_text(json.dumps(row))
    expected = Mention(normalize_text(text), "Q1", normalize_text(left))
    assert read_task_items(["mentions.csv", "mentions.jsonl"], Mention) == [expected] * 2
