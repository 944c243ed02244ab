"""The measured reliability of a source in a language."""

from collections.abc import Mapping

from kge.terms import Family, Record

# The reliability of a source before anything is measured. Built-in graph and learned sources are
# never measured, because the confidence model was fitted to them.
PRIOR_RELIABILITY: dict[Family, float] = {
    "graph": 0.7,
    "learned": 0.7,
    "llm": 0.7,
    "mt": 0.55,
    "search": 0.45,
}


class Reliability(Record, frozen=True):
    """The estimated share of a source's labels that are correct, and the counts behind it."""

    estimate: float
    # The existing labels that were hidden from the source, and how many of them it recovered.
    hidden: int
    recovered: int
    # The missing labels for which independent sources have a likely answer, and how many of those
    # the source gave too.
    compared: int
    agreed: int


Reliabilities = Mapping[str, Mapping[str, Reliability]]  # By source name and language.
