"""Builders and file helpers for the alignment tests."""

import json
from pathlib import Path

import regex

_SPAN_MARKUP = regex.compile(r"<(.+?)\|(\w+)(?:\|(Q\d+))?>")


def make_sentence(markup):
    """Convert markup such as "<Ulm|LOC|Q3012> is old" to a record with text and spans."""
    text, spans = markup, []
    while match := _SPAN_MARKUP.search(text):
        start = match.start()
        spans.append(
            {"start": start, "end": start + len(match[1]), "type": match[2], "id": match[3]}
        )
        text = text[:start] + match[1] + text[match.end() :]
    return {"text": text, "spans": spans}


def write_file(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def read_records(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]
