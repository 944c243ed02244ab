"""Prompt templates: text files with {slots}."""

import re
from collections.abc import Collection
from pathlib import Path

from kge.errors import ConfigError
from kge.io.resources import find_prompt_file

SLOT_PATTERN = re.compile(r"\{(\w+)\}")


def fill_template(template: str, **slots: str) -> str:
    """Substitute all slots in one pass, so that braces in a value stay literal."""
    return SLOT_PATTERN.sub(lambda match: slots[match[1]], template)


def read_template(
    file_name: str, prompts_directory: Path | None, allowed_slots: Collection[str] = ()
) -> str:
    """Return the text of a prompt file, preferring the user's copy in `prompts_directory`.

    Without `allowed_slots`, the text is literal and its braces are not validated.
    """
    file = find_prompt_file(file_name, prompts_directory)
    try:
        text = file.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeDecodeError) as error:
        raise ConfigError(f"Cannot read {file}: {error}") from error
    if allowed_slots and (unknown_slots := set(SLOT_PATTERN.findall(text)) - set(allowed_slots)):
        raise ConfigError(
            f"{file}: unknown slot {{{min(unknown_slots)}}}. "
            f"The valid slots are {', '.join(allowed_slots)}."
        )
    return text
