"""The languages in which Wikidata accepts terms.

Wikidata's code is the key everywhere. It is not BCP 47: `sr-ec` is Serbian in Cyrillic, not
Serbian in Ecuador, and `als` is Alemannic, not Albanian.
"""

import csv
import difflib
import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from kge.data import load_data
from kge.errors import ConfigError
from kge.languages.orthography import get_orthography

MUL = "mul"  # The code of default labels and aliases, which apply to all languages.

_CODES = load_data("language_codes")
LEGACY_CODES: dict[str, str] = _CODES["legacy_codes"]
REGIONAL_VARIANTS: frozenset[str] = frozenset(_CODES["regional_variants"])
_BCP47_TAG = re.compile(
    r"(?P<language>[a-z]{2,3})(?:-(?P<script>[a-z]{4}))?(?:-(?P<region>[a-z]{2}|\d{3}))?"
    r"(?:-(?P<variant>[a-z\d]{5,8}|\d[a-z\d]{3}))?(?:-[a-z](?:-[a-z\d]{1,8})+)?"
)


class Language(NamedTuple):
    code: str
    name: str
    scripts: tuple[str, ...]  # ISO 15924 codes, the primary script first.
    nllb_code: str | None  # The NLLB-200 language code.
    wikipedia_subdomain: str  # The Wikipedia subdomain, which the variants of a language share.

    @property
    def respells_names(self) -> bool:
        return get_orthography(self.code).respells_names

    @property
    def capitalizes_nouns(self) -> bool:
        return get_orthography(self.code).capitalizes_nouns

    @property
    def primary_script(self) -> str:
        return self.scripts[0]

    @property
    def site_id(self) -> str:
        """The site ID that sitelinks use for the language's Wikipedia, such as `dewiki`."""
        return self.wikipedia_subdomain.replace("-", "_") + "wiki"


@cache
def get_base_code(code: str) -> str:
    """Return the code that all variants share: `zh` for `zh-hant`, `nb` for the legacy `no`."""
    return LEGACY_CODES.get(code, code).partition("-")[0]


def _parse_language(row: dict[str, str]) -> Language:
    code, base_code = row["code"], get_base_code(row["code"])
    subdomains = _CODES["wikipedia_subdomains"]
    return Language(
        code=code,
        name=row["name"],
        scripts=tuple(row["scripts"].split()),
        nllb_code=row["nllb"],
        wikipedia_subdomain=subdomains.get(code) or subdomains.get(base_code, base_code),
    )


with (Path(__file__).parents[1] / "data" / "languages.tsv").open(encoding="utf-8") as _file:
    LANGUAGES = {row["code"]: _parse_language(row) for row in csv.DictReader(_file, delimiter="\t")}


def resolve_language(raw_code: str) -> Language:
    """Return the language for a code that a user entered, or raise `ConfigError` with suggestions.

    Accepts any letter case, underscores, legacy codes and BCP 47 tags such as `sv-SE` and
    `zh-Hant-HK`.
    """
    code = raw_code.strip().lower().replace("_", "-")
    if language := LANGUAGES.get(LEGACY_CODES.get(code, code)) or _resolve_bcp47_tag(code):
        return language
    # These messages are part of the input checksum of a run, so rewording them prevents a resume.
    if code == MUL:
        raise ConfigError("'mul' holds default names and is not a language; name a language.")
    suggestions = [f"{match} ({LANGUAGES[match].name})" for match in _suggest_codes(code)]
    hint = f" Did you mean {' or '.join(suggestions)}?" if suggestions else ""
    raise ConfigError(f"{raw_code!r} is not a Wikidata language code.{hint}")


def _resolve_bcp47_tag(tag: str) -> Language | None:
    """Return the most specific language that has the tag's script, or None if there is none."""
    if not (match := _BCP47_TAG.fullmatch(tag)):
        return None
    base_code = LEGACY_CODES.get(match["language"], match["language"])
    base_code = _CODES["bcp47_tags"].get(base_code, base_code)
    script, region = match["script"], match["region"]
    if region and region.isalpha() and not _is_country_code(region):
        return None
    subtags = [f"{script}-{region}", match["variant"], script or region]
    for code in (f"{base_code}-{subtag}" for subtag in subtags):
        if language := LANGUAGES.get(_CODES["bcp47_tags"].get(code, code)):
            return language
    if not (language := LANGUAGES.get(base_code)):
        return None
    if script and _CODES["composite_scripts"].get(script, script.title()) not in language.scripts:
        return None
    regional_code = f"{base_code}-{region}"
    return LANGUAGES[regional_code] if regional_code in REGIONAL_VARIANTS else language


def _is_country_code(region: str) -> bool:
    """Return whether CLDR knows `region`, so that a typing error such as `zh-tq` is refused."""
    return (files("gflanguages.data") / "regions" / f"{region.upper()}.textproto").is_file()


def _suggest_codes(unknown_code: str) -> list[str]:
    """Return up to three codes, matching by country, English name, ISO 639-3 code or spelling."""
    if unknown_code in _CODES["country_codes"]:
        return [_CODES["country_codes"][unknown_code]]
    code_by_spelling = (
        {
            spelling: language.code
            for language in reversed(LANGUAGES.values())  # A base language overwrites its variants.
            for spelling in (language.name.lower(), language.nllb_code and language.nllb_code[:3])
            if spelling
        }
        | {code: code for code in LANGUAGES}
    )
    close_matches = difflib.get_close_matches(unknown_code, code_by_spelling, n=3)
    codes = [
        code_by_spelling[spelling]
        for spelling in (unknown_code, get_base_code(unknown_code), *close_matches)
        if spelling in code_by_spelling
    ]
    return list(dict.fromkeys(codes))[:3]
