"""The probability that a description from statements is correct: a logistic regression."""

from functools import cache
from math import exp, log1p

import msgspec

from kge.descriptions.roles import OCCUPATION
from kge.descriptions.shipped import SHIPPED_DIRECTORY
from kge.descriptions.writer import Description

WEIGHTS_FILE = "confidence.json"


def extract_features(description: Description) -> dict[str, float]:
    """Return the features of `description`. People and other items have separate weights."""
    head, *others = description.wording.facts
    details = [fact for fact in others if fact.role != head.role]
    description_count = description.selection.description_count
    features = {
        "bias": 1,
        "has no other description": not description_count,
        "log description count": log1p(description_count),
        "head is mentioned": head.mention_rate > 0,
        "head mention rate": head.mention_rate,
        "head salience": head.salience,
        "log head count": log1p(len(description.selection.heads)),
        "has one head": len(description.selection.heads) == 1,
        "has details": bool(details),
        "detail mention rate": min((fact.mention_rate for fact in details), default=0),
        "is learned": description.wording.method == "learned",
    }
    group = "person" if head.role == OCCUPATION else "other"
    return {f"{group}: {name}": float(value) for name, value in features.items()}


def estimate_probability(description: Description) -> float:
    weights = _load_weights()
    log_odds = sum(weights[name] * value for name, value in extract_features(description).items())
    return 1 / (1 + exp(-log_odds))


@cache
def _load_weights() -> dict[str, float]:
    data = (SHIPPED_DIRECTORY / WEIGHTS_FILE).read_bytes()
    return msgspec.json.decode(data, type=dict[str, float])
