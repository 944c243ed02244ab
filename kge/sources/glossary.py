"""The user's own terminology, as a source and as context for an LLM."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

import regex
from pydantic import FilePath

from kge.errors import InputError, UnknownFormatError
from kge.graph.format_detection import open_inputs
from kge.graph.reader import EntityReader, iter_entities_strict
from kge.graph.settings import InputSettings
from kge.graph.wikibase import WikibaseClient, WikibaseSettings
from kge.io.files import hash_file
from kge.languages.codes import MUL, get_base_code
from kge.languages.text import normalize_text
from kge.languages.word_boundaries import UNSPACED_SCRIPT_CLASS
from kge.sources.base import Context, Source, SourceSettings
from kge.terms import Answer, Entity, Field, Gap, Request, Vote
from kge.transliteration.glossary import detect_glossary

GlossaryRow = dict[str, str]  # The terms for one concept, by language.

# In scripts without spaces, each character is a token.
_TOKEN = regex.compile(rf"[[\w+#]--[{UNSPACED_SCRIPT_CLASS}]]+|\w", regex.V1)
_MAX_TERM_TOKENS = 12  # Of a term that is searched for inside a longer text.


class Terminology:
    """An index of glossary rows by the tokens of their terms."""

    def __init__(self, rows: Sequence[GlossaryRow]) -> None:
        self._rows = rows
        self._entries_by_tokens: dict[tuple[str, ...], list[tuple[int, str]]] = defaultdict(list)
        for index, row in enumerate(rows):
            for language, term in row.items():
                if tokens := _split_tokens(term):
                    self._entries_by_tokens[tokens].append((index, language))
        self.languages = {language for row in rows for language in row}

    def find_terms(self, entity: Entity, languages: Collection[str]) -> list[GlossaryRow]:
        """Return the rows with a term that occurs in `entity`, longest match first.

        Each is reduced to that term and its translations into `languages`.
        """
        rows_by_index: dict[int, GlossaryRow] = {}
        texts = [
            *entity.labels.items(),
            *((code, alias) for code, aliases in entity.aliases.items() for alias in aliases),
            *entity.descriptions.items(),
        ]
        for language, text in texts:
            tokens = _split_tokens(text)
            for length in range(min(len(tokens), _MAX_TERM_TOKENS), 0, -1):
                for start in range(len(tokens) - length + 1):
                    for index, origin in self._find_entries(
                        tokens[start : start + length], language
                    ):
                        row = self._rows[index]
                        if targets := {code: row[code] for code in languages if code in row}:
                            rows_by_index.setdefault(index, {origin: row[origin]} | targets)
        return list(rows_by_index.values())

    def translate_texts(
        self, texts: Sequence[tuple[str, str]], target: str
    ) -> tuple[str, str, str] | None:
        """Return the term in `target` for one concept's `texts`, which are (language, text) pairs.

        The result also has the language and text that matched. It is None unless one term matches
        more texts than any other, with letter case breaking ties: homonyms need context.
        """
        matches_by_term: dict[str, dict[tuple[str, str], bool]] = defaultdict(dict)
        for language, text in texts:
            for index, origin in self._find_entries(_split_tokens(text), language):
                if term := self._rows[index].get(target):
                    is_exact = self._rows[index][origin] == normalize_text(text)
                    matches = matches_by_term[term]
                    matches[language, text] = is_exact or matches.get((language, text), False)
        scores = {
            term: (len(matches), sum(matches.values())) for term, matches in matches_by_term.items()
        }
        best_score = max(scores.values(), default=None)
        match [term for term, score in scores.items() if score == best_score]:
            case [term]:
                return term, *next(iter(matches_by_term[term]))
        return None

    def _find_entries(self, tokens: tuple[str, ...], language: str) -> Iterator[tuple[int, str]]:
        for index, origin in self._entries_by_tokens.get(tokens, ()):
            if language == MUL or get_base_code(origin) == get_base_code(language):
                yield index, origin


class GlossarySettings(SourceSettings):
    file: FilePath
    encoding: str | None = None
    trusted: bool = True

    path_keys: ClassVar[frozenset[str]] = SourceSettings.path_keys | {"file"}

    def identity(self) -> dict[str, Any]:
        """Identify the file by its content, so that an edited glossary starts a new run."""
        return super().identity() | {"file": self.get_model_fingerprint()}

    def get_model_fingerprint(self) -> str:
        return hash_file(self.file)[:16]

    def load_glossary(self) -> Terminology:
        return _load_terminology(self.file, self.encoding, self.get_model_fingerprint())


class GlossarySource(Source[GlossarySettings, Request]):
    """Proposes the glossary's translation of a whole label, alias or description."""

    family = "graph"
    settings_type = GlossarySettings
    cached = False
    batch_size = 4096

    def __init__(self, settings: GlossarySettings, context: Context) -> None:
        super().__init__(settings, context)
        self._terminology = settings.load_glossary()

    def serves(self, language: str) -> bool:
        return language in self._terminology.languages

    def describe_unserved_language(self, language: str) -> str:
        return f"The glossary {self.settings.file.name} has no terms in {language}."

    async def answer(self, questions: Sequence[Request]) -> list[Answer]:
        return [
            Answer(tuple(self._iter_votes(request.entity, request.gaps[0])))
            for request in questions
        ]

    def _iter_votes(self, entity: Entity, gap: Gap) -> Iterator[Vote]:
        groups: list[tuple[Field, list[tuple[str, str]]]] = [
            ("label", list(entity.labels.items())),
            ("description", list(entity.descriptions.items())),
            *(
                ("alias", [(code, alias)])
                for code, aliases in entity.aliases.items()
                for alias in aliases
            ),
        ]
        seen_terms = set()
        for field, texts in groups:
            if field in gap.fields and (
                match := self._terminology.translate_texts(texts, gap.language)
            ):
                term, origin, text = match
                if term not in seen_terms:
                    seen_terms.add(term)
                    yield Vote(gap.language, field, term, origin, evidence={"text": text})


def _split_tokens(text: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(normalize_text(text).casefold()))


@lru_cache(4)
def _load_terminology(path: Path, encoding: str | None, _digest: str) -> Terminology:
    """Read the labels of any input format, or else a table without a header, as in en-de.tsv."""
    client, errors = WikibaseClient(WikibaseSettings(), None), []
    for columns in ({"id": ""}, {}):  # Only a long table needs IDs.
        settings = InputSettings(encoding=encoding, columns=columns)
        try:
            inputs = open_inputs(path, client, settings=settings)
        except UnknownFormatError as error:
            errors.append(str(error))
            continue
        if not inputs[0].is_live:
            entities = iter_entities_strict(EntityReader(inputs), "The glossary is invalid")
            if rows := [entity.labels for entity in entities if len(entity.labels) > 1]:
                return Terminology(rows)
    if glossary := detect_glossary(path, encoding):
        return Terminology(list(glossary.read_rows()))
    raise InputError(
        f"The glossary {path} has no term in two languages. It needs a column for each, "
        f"with headings such as en and de. {' '.join(errors[:1])}".strip()
    )
