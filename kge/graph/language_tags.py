"""Conversion between an input's language tags and Wikidata's language codes."""

from kge.errors import ConfigError, InputError
from kge.languages.codes import MUL, resolve_language

MAX_UNKNOWN_LANGUAGES = 50


class LanguageTags:
    """Resolves each tag once, because suggesting a code for an unknown one is slow."""

    def __init__(self, input_name: str) -> None:
        self.codes_by_tag: dict[str, str] = {}
        self._input_name = input_name
        self._errors_by_tag: dict[str, str] = {}

    def resolve_code(self, tag: str) -> str:
        """Return the code for `tag`, or raise `ValueError`."""
        if tag not in self.codes_by_tag and tag not in self._errors_by_tag:
            try:
                self.codes_by_tag[tag] = MUL if tag.lower() == MUL else resolve_language(tag).code
            except ConfigError as error:
                self._errors_by_tag[tag] = str(error)
            if len(self._errors_by_tag) > MAX_UNKNOWN_LANGUAGES:
                raise InputError(
                    f"{self._input_name}: over the limit of {MAX_UNKNOWN_LANGUAGES} unknown "
                    f"language codes. {next(iter(self._errors_by_tag.values()))}"
                )
        if tag in self._errors_by_tag:
            raise ValueError(self._errors_by_tag[tag])
        return self.codes_by_tag[tag]

    def find_tag(self, code: str) -> str | None:
        """Return the first tag with which the input wrote `code`, such as "de-DE" for "de"."""
        return next((tag for tag, other in self.codes_by_tag.items() if other == code), None)
