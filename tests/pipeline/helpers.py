"""Inputs and configurations that several pipeline test modules use."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import tomli_w

from tests.fakes import make_completion, make_llm_settings
from tests.helpers import disable_confidence_threshold, make_item, write_items

OFFLINE_CONFIG = disable_confidence_threshold({"extends": "offline"})
LLM_RESPONSE = make_completion({"label": {"de": "Stadt"}})


# The class in `write_town_input` has a German label, on which the sources are measured.
HIDDEN_LABEL_COUNT = 1


def write_town_input(town_count):
    """Write the file "in": the towns, then a duplicate of the first, then their class.

    Labels repeat every 500 towns, which creates label conflicts between shards.
    """
    towns = [
        make_item(
            f"Q{1000 + index}", {"en fr": f"Town {index % 500}"}, {"de": "Ort"}, classes=["Q515"]
        )
        for index in range(town_count)
    ]
    city_class = make_item("Q515", {"en": "city", "de sw": "Mji"})
    return write_items("in", [*towns, towns[0], city_class])


def add_llm_source(config, server, **settings):
    """Return `config` with an LLM source and rho = 2, which disables early stopping."""
    sources = config["sources"] | {"llm": make_llm_settings(server, **settings)}
    return config | {"sources": sources, "ranking": {"rho": 2, "min_confidence": 0}}


def write_job_config(config):
    """Write `config` to a file, and return the arguments that enhance the file "in" with it."""
    Path("job.toml").write_text(tomli_w.dumps(config))
    return ["enhance", "in", "--to", "de", "--config", "job.toml"]


def count_rows(database_path, table_name):
    """Return the row count of a SQLite table, or 0 if it cannot be read yet."""
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"file:{database_path}?mode=ro", uri=True)) as connection,
    ):
        return connection.execute(f"SELECT count(*) FROM {table_name}").fetchone()[0]
    return 0


def clear_answer_cache():
    for path in Path("cache").glob("answers.*"):
        path.unlink()
