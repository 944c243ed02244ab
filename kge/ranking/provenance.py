"""Classification of source results by their `family` and `kind`."""

from kge.terms import Family, SourceKind, SourceResult, Vote

# These generate text. The other families derive their votes from the graph.
GENERATIVE_FAMILIES: frozenset[Family] = frozenset({"mt", "llm", "search"})
GRAPH_KINDS: tuple[SourceKind, ...] = ("sitelink", "native_name", "variant", "consensus")


def is_generated(result: SourceResult) -> bool:
    return result.family in GENERATIVE_FAMILIES


def is_machine_translated(result: SourceResult) -> bool:
    return result.family == "mt"


def is_from_llm(result: SourceResult) -> bool:
    return result.family == "llm"


def is_measured(result: SourceResult) -> bool:
    """Return whether the source's reliability is measured in each run, rather than fitted."""
    return result.kind == "generic"


def is_copying(result: SourceResult) -> bool:
    """Return whether the source may vote for a name merely because another language uses it."""
    return result.kind in {"consensus", "transliteration"}


def is_learned(result: SourceResult) -> bool:
    """Return whether `result` is from a local model or glossary.

    This includes the kind "similarity", which never affects names: it only scores descriptions.
    """
    return result.family == "learned"


def is_from_graph(result: SourceResult) -> bool:
    """Return whether the votes of `result` are text that people wrote for this entity."""
    return result.family == "graph"


def may_know_entity(result: SourceResult) -> bool:
    """Return whether `result` is from an LLM or a plug-in's graph."""
    return is_from_llm(result) or (is_from_graph(result) and result.kind == "generic")


def is_attested(result: SourceResult) -> bool:
    """Return whether the votes are from the target language's Wikipedia or from a statement."""
    return result.kind in {"sitelink", "native_name"}


def get_graph_kind(result: SourceResult, vote: Vote) -> SourceKind | None:
    """Return the element of `GRAPH_KINDS` that `vote` counts as, or None for other families."""
    if result.kind == "generic" and is_from_graph(result):
        return "variant" if vote.origin else "consensus"
    return result.kind if result.kind in GRAPH_KINDS else None
