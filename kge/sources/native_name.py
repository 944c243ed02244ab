"""A source that votes for names in the target language from statements such as "native label"."""

from collections.abc import Iterator

from kge.languages.codes import LEGACY_CODES, get_base_code
from kge.languages.naming import move_surname_last
from kge.languages.punctuation import normalize_separators
from kge.languages.scripts import normalize_letters, strip_vowel_marks
from kge.languages.text import get_match_key, normalize_text
from kge.languages.variants import convert_name_to_variant, has_script_variants
from kge.sources.base import GraphSource
from kge.terms import Entity, Evidence, Gap, Vote

# Below 1, because a native name is often the full or official name rather than the common one.
_VOTE_STRENGTH = 0.8


class NativeNameSource(GraphSource):
    kind = "native_name"

    def votes(self, entity: Entity, gap: Gap) -> Iterator[Vote]:
        language = gap.language
        vote_by_key: dict[str, Vote] = {}
        for name in entity.native_names:
            if "label" not in gap.fields or not _is_same_language(name.language, language):
                continue
            if label := _convert_to_label(name.text, entity, language):
                evidence: Evidence = {"property": name.property, "text": name.text}
                vote = Vote(language, "label", label, strength=_VOTE_STRENGTH, evidence=evidence)
                vote_by_key.setdefault(get_match_key(label), vote)
        yield from vote_by_key.values()


def _convert_to_label(text: str, entity: Entity, language: str) -> str | None:
    """Remove the reading aids and the register order that statements have but labels do not."""
    text = strip_vowel_marks(normalize_letters(normalize_text(text), language), language)
    text = move_surname_last(normalize_separators(text, entity, language), entity, language)
    return convert_name_to_variant(text, entity, language)


def _is_same_language(statement_language: str, target_language: str) -> bool:
    if has_script_variants(target_language):
        return get_base_code(statement_language) == get_base_code(target_language)
    return LEGACY_CODES.get(statement_language, statement_language) == target_language
