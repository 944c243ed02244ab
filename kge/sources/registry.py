"""Lookup of a source class by its `type` setting. A source's module is imported on first use."""

import re
import sys
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from kge.errors import ConfigError
from kge.sources.base import Source

_ENTRY_POINT_GROUP = "kge.sources"
_CLASS_REFERENCE = re.compile(r"\w[\w.]*:[\w.]+")
_BUILT_IN_SOURCES = {
    "consensus": "kge.sources.consensus:ConsensusSource",
    "learned": "kge.sources.learned:LearnedSource",
    "llm": "kge.sources.llm.source:LlmSource",
    "native-name": "kge.sources.native_name:NativeNameSource",
    "search": "kge.sources.search.highlights:HighlightSource",
    "similarity": "kge.sources.similarity:SimilaritySource",
    "sitelink": "kge.sources.sitelink:SitelinkSource",
    "spelling": "kge.sources.spelling:SpellingSource",
    "statements": "kge.sources.statements:StatementsSource",
    "translation": "kge.sources.translation:TranslationSource",
    "variant": "kge.sources.variant:VariantSource",
    "witness": "kge.sources.search.witness:WitnessSource",
}
# An installed plug-in with one of these names takes precedence.
_FALLBACK_SOURCES = {"glossary": "kge.sources.glossary:GlossarySource"}


def load_source_class(type_name: str) -> type[Source[Any, Any]]:
    if type_name in _BUILT_IN_SOURCES:
        entry_point = EntryPoint(type_name, _BUILT_IN_SOURCES[type_name], _ENTRY_POINT_GROUP)
    elif _CLASS_REFERENCE.fullmatch(type_name):
        entry_point = EntryPoint(type_name, type_name, _ENTRY_POINT_GROUP)
        # The `kge` script, unlike `python -m kge`, does not search the working directory. It comes
        # last, so that it cannot shadow an installed module.
        if str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
    elif type_name in (plugins := entry_points(group=_ENTRY_POINT_GROUP)).names:
        entry_point = plugins[type_name]
    elif type_name in _FALLBACK_SOURCES:
        entry_point = EntryPoint(type_name, _FALLBACK_SOURCES[type_name], _ENTRY_POINT_GROUP)
    else:
        type_names = ", ".join(sorted({*_BUILT_IN_SOURCES, *_FALLBACK_SOURCES, *plugins.names}))
        raise ConfigError(
            f"unknown source type {type_name!r}; expected one of {type_names}, or module:Class"
        )
    try:
        source_class = entry_point.load()
    except (ImportError, AttributeError, SyntaxError) as error:
        raise ConfigError(f"cannot load the source type {type_name!r}: {error}") from error
    if not (isinstance(source_class, type) and issubclass(source_class, Source)):
        raise ConfigError(f"{type_name!r} is not a subclass of kge.sources.base.Source")
    return source_class
