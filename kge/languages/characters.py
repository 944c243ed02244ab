"""Markup and broken encoding, which no label, alias or description may contain."""

import html
from urllib.parse import unquote

import regex

from kge.languages.text import normalize_text
from kge.languages.violations import Violation

# Markup, each kind with the text that it stands for in the group of its name.
_MARKUP = regex.compile(
    r"(?P<entity>&(?:[a-zA-Z]{2,8}\d{0,2}|#\d{2,6}|#x[0-9a-fA-F]{2,5});)"
    r"|(?P<percent>(?:%[C-F][0-9A-F](?:%[89AB][0-9A-F]){1,3}|(?<=\p{L})%20(?=\p{L}))+)"
    r"|\\u(?P<code_point>[0-9a-fA-F]{4})"
    r"|\[\[(?:[^\[\]|]*\|)?(?P<text>[^\[\]]+)\]\]"
    r"|(?P<emphasis>'{2,3}|(?<!\w)\*\*|`)(?P<text>\w[^'*`]*)(?P=emphasis)"
    r"|(?P<format_tag></?(?:i|b|em|strong|sub|small|span|nowiki)(?: [^<>]*)?>)"
    r"|</?[a-z][a-z0-9:_]*(?: [^<>=]+=[^<>]*)? ?/?>|\{\{|\}\}|\[\[|\]\]|\\[a-z]{2,}\{|\$\\[a-z]+"
)
_MARKUP_CHARACTER = regex.compile(r"[&%\\\[\]{}<*`]|''")
# A UTF-8 lead byte and a continuation byte, as decoded by Windows-1252, Windows-1251 or Mac Roman.
# It spares most texts the import and the checks of ftfy.
_MOJIBAKE_HINT = regex.compile(
    r"[Â-ô][\x80-¿ŒœŠšŸŽžƒˆ˜–—‘-„†-•…‰‹›€™]|√[^\d\s]|[РСГ][ЀЂ-Џђ-џ\xa1-»‘-™].*[РСГ]"
)
_TAG_NAME = regex.compile(r"<\w+>")


def find_text_violation(text: str) -> Violation | None:
    """Return the violation if `text` has markup or was decoded with the wrong encoding."""
    if "\N{REPLACEMENT CHARACTER}" in text:
        message = "Retype the character shown as \N{REPLACEMENT CHARACTER}, which was lost."
        return Violation("unknown character", message, is_overridable=False)
    if not text.isascii() and _MOJIBAKE_HINT.search(text):
        from ftfy import fix_encoding

        if (decoded := fix_encoding(text)) != text:
            replacement = _validate_replacement(decoded)
            message = "Retype the characters that were decoded with the wrong encoding."
            return Violation("broken encoding", message, False, replacement)
    # A term that is a single tag names an HTML element.
    if _MARKUP_CHARACTER.search(text) and not _TAG_NAME.fullmatch(text):
        for match in _MARKUP.finditer(text):
            if not match["entity"] or html.unescape(match[0]) != match[0]:  # Not "R&Bs;".
                plain_text = _MARKUP.sub(_render_markup, text)
                replacement = _validate_replacement(plain_text) if plain_text != text else None
                message = f"Remove the markup “{match[0]}”: a term is plain text."
                return Violation("markup", message, False, replacement)
    return None


def _render_markup(match: regex.Match[str]) -> str:
    """Return the plain text that `match` stands for, or the match itself if that is unknown."""
    if match["entity"]:
        return html.unescape(match[0])
    if match["percent"]:
        return unquote(match[0])
    if match["code_point"] and (character := chr(int(match["code_point"], 16))).isprintable():
        return character
    return "" if match["format_tag"] else match["text"] or match[0]


def _validate_replacement(text: str) -> str | None:
    """Return `text` with any further markup removed, or None if that is not possible."""
    text = normalize_text(text)
    violation = find_text_violation(text)
    return (violation.replacement if violation else text) or None
