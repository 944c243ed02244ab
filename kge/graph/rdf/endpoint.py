"""Reading of terms from any SPARQL endpoint."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import batched

from pyoxigraph import (
    Literal,
    NamedNode,
    Quad,
    QueryResultsFormat,
    QuerySolution,
    QuerySolutions,
    parse_query_results,
)

from kge.concurrency import run_on_shared_loop
from kge.errors import CallError, InputError
from kge.io import http
from kge.io.credentials import strip_query
from kge.io.lines import MAX_IN_MEMORY_BYTES
from kge.io.retry import CallLimits, RetryExecutor

_SUBJECTS_PER_QUERY = 200
_LIMITS = CallLimits(timeout=120, attempts=3)


class SparqlEndpoint:
    def __init__(self, url: str, contact: str | None) -> None:
        self.name = strip_query(url)
        self._url = url
        self._contact = contact
        self._executor = RetryExecutor(_LIMITS)

    def select_iris(self, query: str) -> list[str]:
        """Execute the user's `query`, and return the IRIs in the first column that has any."""
        for column in zip(*self._execute_query(query), strict=True):
            if iris := [node.value for node in column if isinstance(node, NamedNode)]:
                return list(dict.fromkeys(iris))
        return []

    def fetch_quads(
        self, predicates: Iterable[str], subjects: Collection[str] | None = None
    ) -> list[Quad]:
        """Return the sorted quads with `predicates`, of `subjects` or else of all subjects."""
        predicate_values = _format_values("?p", predicates)
        quads: set[Quad] = set()
        for batch in [None] if subjects is None else batched(subjects, _SUBJECTS_PER_QUERY):
            values = predicate_values + (_format_values("?s", batch) if batch else "")
            # The default graph of some servers excludes their named graphs.
            rows = self._fetch_rows(f"{values} ?s ?p ?o") or self._fetch_rows(
                f"{values} GRAPH ?g {{ ?s ?p ?o }}"
            )
            quads.update(Quad(row["s"], row["p"], row["o"], row["g"]) for row in rows)
        return sorted(quads, key=str)

    def _fetch_rows(self, pattern: str) -> Sequence[QuerySolution]:
        """Return all solutions. Servers truncate results silently, so they are counted first."""
        match self._execute_query(f"SELECT (COUNT(*) AS ?count) WHERE {{ {pattern} }}"):
            case [row] if isinstance(count := row[0], Literal) and count.value.isdecimal():
                expected_count = int(count.value)
            case _:
                raise InputError(f"{self.name} did not return a count for a COUNT query.")
        query = f"SELECT ?s ?p ?o ?g WHERE {{ {pattern} }}"
        rows = self._execute_query(query) if expected_count else []
        if 0 < (page_size := len(rows)) < expected_count:
            pages = self._iter_pages(query, page_size, expected_count)
            rows = [row for page in pages for row in page]
        if len(rows) != expected_count:
            raise InputError(
                f"{self.name} returned {len(rows):,} of {expected_count:,} triples. "
                "Try again, or select fewer entities with --sparql."
            )
        return rows

    def _iter_pages(
        self, query: str, page_size: int, row_count: int
    ) -> Iterator[list[QuerySolution]]:
        character_count = 0
        for offset in range(0, row_count, page_size):
            page = self._execute_query(
                f"{query} ORDER BY ?s ?p ?o LANG(?o) ?g LIMIT {page_size} OFFSET {offset}"
            )
            character_count += sum(len(str(node)) for row in page for node in row)
            if character_count > MAX_IN_MEMORY_BYTES:
                raise InputError(
                    f"{self.name} is over the limit of {MAX_IN_MEMORY_BYTES >> 20} MB. "
                    "Select fewer entities with --sparql."
                )
            yield page
            if len(page) < page_size:
                return

    def _execute_query(self, query: str) -> list[QuerySolution]:
        try:
            body = run_on_shared_loop(
                self._executor.call_with_retries(partial(self._post_query, query))
            )
            results = parse_query_results(body, QueryResultsFormat.JSON)
            if isinstance(results, QuerySolutions):
                return list(results)
        except CallError as error:
            raise InputError(f"Cannot query {self.name}: {error}.") from error
        except SyntaxError as error:
            raise InputError(
                f"{self.name} returned truncated or invalid SPARQL results: {error.msg}."
            ) from error
        raise InputError("--sparql must be a SELECT query.")

    async def _post_query(self, query: str) -> bytes:
        # Unlike Wikimedia, an endpoint in general needs no contact address.
        async with http.open_session(self._contact, is_contact_required=False) as session:
            return await http.fetch_body(
                session,
                self._url,
                form={"query": query},
                accept="application/sparql-results+json",
                max_bytes=MAX_IN_MEMORY_BYTES,
            )


def _format_values(variable: str, iris: Iterable[str]) -> str:
    # `NamedNode` rejects any text that could end the IRI.
    return f"VALUES {variable} {{ {' '.join(str(NamedNode(iri)) for iri in iris)} }} "
