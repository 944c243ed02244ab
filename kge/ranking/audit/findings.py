"""The record that an audit rule returns."""

from typing import NamedTuple


class Finding(NamedTuple):
    rule: str  # The key under which the audit model stores the rule's measured precision.
    reason: str  # An explanation that a reviewer can verify.
    replacement: str | None = None
