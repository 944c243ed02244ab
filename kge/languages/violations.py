"""The result of checking a term against a rule."""

from typing import NamedTuple


class Violation(NamedTuple):
    """A rule that a term breaks."""

    code: str  # A short name for the rule, which run summaries count: "wrong script".
    message: str  # A sentence that tells a reviewer what to change.
    is_overridable: bool = True  # Whether a speaker of the language may keep the term anyway.
    replacement: str | None = None  # The corrected term, if the correction is unambiguous.
