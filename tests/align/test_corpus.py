import gzip
import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kge.align.corpus import read_sentence_pairs, read_sentences
from kge.errors import InputError
from tests.align.helpers import make_sentence, write_file

IOB2 = "Ada\tB-PER\nKing\tI-PER\nsaw\tO\nUlm\tB-LOC\n"
allow_shared_directory = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def read_spans(path):
    return [
        [(span.text, span.type) for span in sentence.spans] for sentence in read_sentences(path)
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.iob2", IOB2),
        ("a.iob2.gz", gzip.compress(IOB2.encode())),
        ("a.txt", "\ufeff\r\n" + IOB2.replace("\n", " \r\n") + "\r\n\r\n"),
        ("a.conll", "-DOCSTART- -X- O O\n\nAda NNP B-NP I-PER\nKing NNP I-NP I-PER\n"
                    "saw VBD B-VP O\nUlm NNP B-NP I-LOC"),
        ("a.iob2", "# sent_id = 1\n1\tAda\tB-PER\t-\n2\tKing\tI-PER\t-\n3\tUlm\tB-LOC\t-\n"),
        ("a.bioes", "# A remark\nAda b-person\nKing e-person\n# O\nUlm s-location\n"),
        ("a.jsonl", json.dumps(make_sentence("<Ada King|PERSON> saw <Ulm|loc>"))),
        ("a", '{"tokens": ["Ada", "King", "Ulm"], "ner_tags": ["B-PER", "I-PER", "B-LOC"]}'),
    ],
)  # fmt: skip
def test_all_corpus_formats_give_the_same_spans(name, content):
    assert read_spans(write_file(name, content)) == [[("Ada King", "PER"), ("Ulm", "LOC")]]


def test_conll_preserves_spacing_entity_ids_and_offsets():
    content = "# text = In Saint-Denis.\nIn O -\nSaint B-LOC Q192393\n- I-LOC -\nDenis I-LOC -\n"
    french, chinese = read_sentences(
        write_file("a.conll", content + "\n在 O\n北京 B-LOC\n市 I-LOC\n")
    )
    (span,) = french.spans
    assert (span.text, span.start, span.id, span.tokens) == ("Saint-Denis", 3, "Q192393", (1, 4))
    assert chinese.spans[0].text == "北京市"


def test_unannotated_text_and_conllu_files_are_read():
    sentences = read_sentences(write_file("a.txt", "O Porto\n\n北京\n"))
    assert [sentence.text for sentence in sentences] == ["O Porto", "北京"]
    (sentence,) = read_sentences(
        write_file("a.conllu", "1-2\tim\t_\n1\tin\t_\n2\tdem\t_\n3\tUlm\t_\n")
    )
    assert sentence.text == "in dem Ulm"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "a is empty"),
        (IOB2 + "\nBonn\tLOC\n", "a:6: 'LOC' is not a tag"),
        (IOB2 + "Bonn\n", "a:5: expected at least 2 columns"),
        ("Ada\n\nUlm\tB-LOC\n", "a:3: this row has a tag"),
        (IOB2.encode() + "Köln\tB-LOC".encode("cp1252"), "a:5: not UTF-8"),
        (gzip.compress(IOB2.encode())[:-9], "Cannot read a"),
        ("x\tO\n" * 2000, "a:1: a sentence is over the limit"),
        ("x" * 2_000_000, "a:1: over the limit"),
        ('{"text": "Ulm"}\n{"text": ', "a:2: .* one JSON object per line"),
        ('{"sentence": "Ulm"}', 'a:1: expected "text"'),
        ('{"text": "Ulm", "spans": [{"start": 0, "end": 9}]}', "a:1: there is no text from 0 to 9"),
        ('{"text": "Ulm", "spans": [{"start": 0, "end": 2, "text": "Ulm"}]}', "is 'Ul', not 'Ulm'"),
        ('{"tokens": ["Ulm"], "tags": ["O", "O"]}', "a:1: 1 tokens, but 2 tags"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_malformed_input_is_reported_with_its_line_number(content, message):
    with pytest.raises(InputError, match=message):
        read_spans(write_file("a", content))


@pytest.mark.parametrize(
    ("right_ids", "message"),
    [
        ("ac", r"sentence 1 \(from 0\) is b at left:5, but c at right:5"),
        ("a", r"right ends before sentence 1 \(from 0\), which is b at left:5"),
        ("abc", r"left ends before sentence 2 \(from 0\), which is c at right:8"),
    ],
)
def test_differing_sentence_ids_or_lengths_are_rejected(right_ids, message):
    left, right = (
        write_file(name, "".join(f"# sent_id = {id_}\nUlm\tB-LOC\n\n" for id_ in sentence_ids))
        for name, sentence_ids in (("left", "ab"), ("right", right_ids))
    )
    with pytest.raises(InputError, match=message):
        list(read_sentence_pairs(left, right))


WORDS = st.lists(st.text("aÖя東1#.", min_size=1, max_size=3), min_size=1, max_size=3)


@allow_shared_directory
@given(st.lists(st.tuples(WORDS, st.sampled_from([None, "PER", "LOC"])), min_size=1, max_size=6))
def test_spans_round_trip_through_iob2(chunks):
    rows = [
        f"{word}\t{'O' if span_type is None else ('I-' if index else 'B-') + span_type}\n"
        for words, span_type in chunks
        for index, word in enumerate(words)
    ]
    (actual_spans,) = read_spans(write_file("a.iob2", "".join(rows)))
    assert [(text.replace(" ", ""), span_type) for text, span_type in actual_spans] == [
        ("".join(words), span_type) for words, span_type in chunks if span_type
    ]


@allow_shared_directory
@given(st.lists(st.sampled_from([*'\t\n\r #1O={"', "B-PER", "1-2", "text", "Ulm", "\xa0"])))
def test_arbitrary_text_gives_valid_spans_or_an_input_error(parts):
    with suppress(InputError):
        for sentence in read_sentences(write_file("a", "".join(parts))):
            assert sentence.text.strip()
            assert all(
                sentence.text[span.start : span.end] == span.text != "" for span in sentence.spans
            )
