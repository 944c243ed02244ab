"""Converting the corpus's given names and surnames, which lack language tags, to glossaries."""

from collections import defaultdict
from functools import cache
from pathlib import Path

import regex
from anyascii import anyascii
from rapidfuzz import fuzz

from kge.languages.codes import LANGUAGES
from training.corpus import read_json_lines

# A form is assigned to the first language that has all its letters.
_ALPHABETS = {
    "ru": "а-яё",
    "uk": "а-щьюяґєії",
    "be": "а-зй-шы-яёіў",
    "ar": "ء-غف-يڤ",
    "fa": "ء-بت-غف-قل-وپچژکگۀی",
    "ur": "ء-بت-غف-قل-نوپچژکگیٹڈڑںہۂۃھےۓ",
} | dict.fromkeys(
    [
        "zh",
        "ja",
        "ko",
        "he",
        "el",
        "hi",
        "bn",
        "ta",
        "th",
        "ka",
        "hy",
        "gu",
        "kn",
        "ml",
        "or",
        "pa",
        "si",
        "te",
    ],
    "",
)
_LATIN_WORD = regex.compile(r"[\p{Latin}\p{M}'’-]+")
# Of a Latin form to the romanized other form, from 0 to 100. Unrelated names score lower.
_MIN_SIMILARITY = 30


def write_name_glossaries(data_directory: Path, output_directory: Path) -> list[Path]:
    """Pair each non-Latin form with the most similar Latin form, in one file for each language."""
    lines_by_language = defaultdict(list)
    for row in read_json_lines(data_directory / "corpus/name-forms.jsonl.gz"):
        latin_forms = list(filter(_LATIN_WORD.fullmatch, row["forms"]))
        for form in row["forms"] if latin_forms else ():
            if form not in latin_forms and (language := _detect_language(form)):
                romanized = anyascii(form).lower()
                similarity, latin_form = max(
                    (fuzz.ratio(romanized, anyascii(other)), other) for other in latin_forms
                )
                if similarity >= _MIN_SIMILARITY:
                    lines_by_language[language].append(f"{latin_form}\t{form}\n")
    paths = [output_directory / f"en-{language}.tsv" for language in lines_by_language]
    for path, lines in zip(paths, lines_by_language.values(), strict=True):
        path.write_text("".join(lines), encoding="utf-8")
    return paths


def _detect_language(form: str) -> str | None:
    return next((code for code in _ALPHABETS if _compile_word(code).fullmatch(form)), None)


@cache
def _compile_word(language: str) -> regex.Pattern[str]:
    scripts = "".join(rf"\p{{scx={script}}}" for script in LANGUAGES[language].scripts)
    return regex.compile(f"[{_ALPHABETS[language] or scripts}]+")
