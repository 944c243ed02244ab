"""Description templates, by which the review page groups proposals.

A vote's evidence may hold a `template`, such as "Stadt in {location}", the text of each slot under
a key such as `slot:location`, and the grammatical `gender` for which the template was chosen.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from kge.errors import DecisionError
from kge.terms import Proposal

_SLOT = re.compile(r"\{([^{}]*)\}")
_SLOT_KEY_PREFIX = "slot:"


class Template(NamedTuple):
    text: str
    values_by_slot: Mapping[str, str]
    gender: str | None = None

    @property
    def key(self) -> str:
        """Equal for the proposals of one group. A correction may depend on the gender."""
        return f"{self.text}\n{self.gender}" if self.gender else self.text

    def fill(self, text: str) -> str:
        """Replace each slot of `text` by its value. Unknown slots are left unchanged."""
        return _SLOT.sub(lambda match: self.values_by_slot.get(match[1], match[0]), text)

    def fill_correction(self, text: str) -> str:
        """Fill a reviewer's `text`, or raise `DecisionError` if it cannot suit the whole group."""
        slots = " ".join(f"{{{name}}}" for name in self.values_by_slot)
        remaining_text = Template(text, dict.fromkeys(self.values_by_slot, "")).fill(text)
        if slots and not {"{", "}"}.isdisjoint(remaining_text):
            raise DecisionError(f"“{text}” has an unknown or unclosed slot. Use only {slots}.")
        return self.fill(text)


def get_template(proposal: Proposal) -> Template | None:
    """Return the template of an added description, or None for any other proposal.

    If no vote has a template that produces the description, it is a template without slots.
    """
    if proposal.field != "description" or proposal.action != "add":
        return None
    for evidence in proposal.evidence:
        if isinstance(text := evidence.get("template"), str):
            values_by_slot = {
                key.removeprefix(_SLOT_KEY_PREFIX): str(value)
                for key, value in evidence.items()
                if key.startswith(_SLOT_KEY_PREFIX)
            }
            gender = evidence.get("gender")
            template = Template(text, values_by_slot, str(gender) if gender else None)
            if template.fill(text) == proposal.value:
                return template
    return Template(proposal.value, {})
