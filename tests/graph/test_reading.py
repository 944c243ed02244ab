import bz2
import codecs
import gzip
import io
import json
from collections import Counter
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import kge
from kge.graph import json_objects
from kge.graph.classes import ClassLabels
from kge.graph.entity_store import EntityStore
from kge.graph.inputs import DictionaryInput, JsonStreamInput
from kge.graph.notices import Notice
from kge.graph.reader import EntityReader
from kge.graph.streams import open_stream
from kge.graph.wikibase_json import parse_entities
from kge.terms import Entity, NativeName
from tests.helpers import make_item

ITEMS = [
    make_item("Q1", {"en": 'a "{b}" \\'}),
    make_item("Q2", {"ja": "東京"}, aliases={"en": ["x", "y"]}),
]
LINES = [json.dumps(item, ensure_ascii=False) for item in ITEMS]
API_RESPONSE = {"entities": {item["id"]: item for item in ITEMS}, "success": 1}
TEXTS_BY_LAYOUT = {
    "json lines": "\n".join(LINES),
    "windows": "\ufeff" + "\r\n\r\n".join(LINES) + "\r\n",
    "dump": "[\n" + ",\n".join(LINES) + "\n]\n",
    "array on a line": json.dumps(ITEMS),
    "indented array": json.dumps(ITEMS, indent=2),
    "indented objects": "\n".join(json.dumps(item, indent="\t") for item in ITEMS),
    "concatenated objects": "".join(LINES) + "\n",
    "API response": json.dumps(API_RESPONSE),
    "indented API response": json.dumps(API_RESPONSE, indent=4),
}


def count_by_kind(items):
    return Counter(item.kind if isinstance(item, Notice) else "entity" for item in items)


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress])
@pytest.mark.parametrize("layout", TEXTS_BY_LAYOUT)
def test_every_json_layout_yields_the_same_entities(layout, compress):
    Path("input").write_bytes(compress(TEXTS_BY_LAYOUT[layout].encode()))
    assert list(kge.read("input")) == [
        Entity("Q1", {"en": 'a "{b}" \\'}),
        Entity("Q2", {"ja": "東京"}, aliases={"en": ("x", "y")}),
    ]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("items.jsonl.gz", {"entity": 1032}),
        ("dump-2015-head.json.bz2", {"entity": 1000}),
        ("entity-data/*", {"entity": 9, "lexeme": 3}),
        ("rest-api/*", {"entity": 3}),
        ("api-replies/*", {"entity": 6, "missing entity": 4, "error reply": 1, "mediainfo": 3}),
    ],
)
def test_real_wikidata_files_yield_expected_entity_and_notice_counts(data, pattern, expected):
    assert count_by_kind(kge.read(sorted((data / "entities").glob(pattern)))) == expected


def test_rest_api_and_action_api_formats_yield_the_same_values(data):
    for directory in ("rest-api", "entity-data"):
        (entity,) = kge.read(data / "entities" / directory / "Q42.json")
        assert (entity.is_human, entity.sitelinks["ruwiki"]) == (True, "Адамс, Дуглас")
        assert NativeName("en", "Douglas Adams", "P1559") in entity.native_names
        assert entity.labels["ja"] == "ダグラス・アダムズ"


def test_empty_lists_fallback_terms_and_deprecated_statements_are_ignored():
    document = make_item("Q1", classes=["Q5"]) | {"aliases": [], "sitelinks": []}
    document["labels"] = {"sw": {"language": "en", "value": "x", "for-language": "sw"}}
    document["claims"]["P31"][0]["rank"] = "deprecated"
    assert list(kge.read(document)) == [Entity("Q1")]


@pytest.mark.parametrize(
    "malformed_line",
    [
        LINES[0][:40],
        LINES[0][:30],
        "no json",
        '{"id": 5}',
        r'{"id": "Q\u0000"}',
        "{}",
        "}",
        '{"a":' * 9999 + "1" + "}" * 9999,
    ],
    ids=range(8),
)
def test_malformed_line_yields_a_notice_and_reading_continues(malformed_line):
    Path("in.jsonl").write_text("\n".join([LINES[0], malformed_line, LINES[1]]), encoding="utf-8")
    first, notice, last = kge.read("in.jsonl")
    assert (first.id, notice.kind, last.id) == ("Q1", "broken", "Q2")
    assert notice.detail.startswith("in.jsonl:2: ")


def test_invalid_utf8_affects_only_the_entity_that_contains_it():
    invalid_line = '{"id": "Q3", "labels": {"de": "Köln"}}\n'.encode("cp1252")
    Path("in.jsonl").write_bytes(invalid_line + LINES[1].encode())
    notice, entity = kge.read("in.jsonl")
    assert (notice.kind, entity.id) == ("broken", "Q2")


def test_restrict_languages_omits_only_terms_in_other_languages(data):
    def select_languages(terms):
        return {code: term for code, term in terms.items() if code in {"de", "zh-hans"}}

    files = [data / "entities/dump-2015-head.json.bz2", *data.glob("entities/*/*.json")]
    inputs = [JsonStreamInput(open_stream(file)) for file in files]
    expected = [
        replace(
            item,
            labels=select_languages(item.labels),
            descriptions=select_languages(item.descriptions),
            aliases=select_languages(item.aliases),
        )
        for item in EntityReader(inputs)
        if isinstance(item, Entity)
    ]
    for input_ in inputs:
        input_.restrict_languages(["de", "zh-hans"])
    assert [item for item in EntityReader(inputs) if isinstance(item, Entity)] == expected


JSON_VALUES = st.recursive(
    st.text('{}[]",\\\né', max_size=5) | st.integers(),
    lambda children: (
        st.lists(children, max_size=3)
        | st.dictionaries(st.text('{}"', max_size=2), children, max_size=3)
    ),
    max_leaves=8,
)


@given(
    st.lists(st.dictionaries(st.text(max_size=3), JSON_VALUES)),
    st.sampled_from([None, 0, 2]),
    st.integers(4, 60),
)
def test_split_objects_finds_every_object_at_any_chunk_size(objects, indent, chunk_size):
    stream = io.BytesIO(codecs.BOM_UTF8 + json.dumps(objects, indent=indent).encode())
    with mock.patch.object(json_objects, "_MAX_CHUNK_BYTES", chunk_size):
        numbered_objects = list(json_objects.split_objects(stream.readline, ""))
    assert [json.loads(data) for _, data in numbered_objects] == objects


@given(
    st.sampled_from(["id", "labels", "aliases", "claims", "sitelinks", "entities", "error"]),
    JSON_VALUES,
)
def test_field_of_any_json_type_yields_an_entity_or_a_notice(key, value):
    items = parse_entities(json.dumps(ITEMS[0] | {key: value}).encode(), "here")
    assert all(isinstance(item, Entity) or item.detail.startswith("here: ") for item in items)


@pytest.mark.parametrize(("class_id", "expected_record_count"), [("Q2", 4 + 2), ("Q99", 4)])
def test_class_collection_rereads_only_up_to_the_last_class(class_id, expected_record_count):
    class CountingInput(DictionaryInput):
        record_count = 0

        def read_records(self):
            for record in super().read_records():
                self.record_count += 1
                yield record

    items = {number: {"id": f"Q{number}", "labels": {"en": "city"}} for number in range(1, 5)}
    items[4]["claims"] = {"P31": [class_id]}
    input_, store = CountingInput(items), EntityStore()
    ClassLabels().load_classes([input_], None, None, store=store)
    assert input_.record_count == expected_record_count
    assert store.is_missing(class_id) == (class_id == "Q99")
