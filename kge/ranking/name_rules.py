"""The rules for labels and aliases, which apply to proposals, a reviewer's edits and the audit."""

from collections.abc import Callable

from kge.languages.characters import find_text_violation
from kge.languages.codes import LANGUAGES, get_base_code
from kge.languages.copies import find_copy_error
from kge.languages.naming import (
    find_native_spelling,
    has_english_name_order,
    has_personal_name,
    is_latin_name_allowed,
)
from kge.languages.numerals import find_added_number, find_changed_number
from kge.languages.punctuation import (
    find_unpaired_marks,
    normalize_separators,
    strip_article,
    strip_final_period,
    strip_stray_punctuation,
)
from kge.languages.scripts import (
    find_foreign_letters,
    has_mixed_scripts,
    is_in_script,
    normalize_letters,
    replace_homoglyphs,
)
from kge.languages.titles import parse_title
from kge.languages.variants import convert_name_to_variant, is_wrong_variant
from kge.languages.violations import Violation
from kge.ranking.provenance import (
    get_graph_kind,
    is_attested,
    is_from_graph,
    is_generated,
    is_machine_translated,
)
from kge.terms import MAX_TERM_LENGTH, Entity, Field, Record, SourceResult, Vote


class NameContext(Record, frozen=True):
    """What the rules know about a name. The defaults describe one that a person typed."""

    entity: Entity  # Without its terms in `language`.
    language: str
    field: Field
    is_attested: bool = False  # Whether the language's Wikipedia or a statement has the name.
    is_from_graph: bool = False  # Whether any graph source has it, so its punctuation is intended.
    is_generated: bool = False  # Whether a translation, LLM or search source has it.
    is_known: bool = False  # Whether an LLM or a plug-in's graph has it, and may know the entity.
    is_copy: bool = False  # Whether only sources that copy other languages' names have it.


type _Rule = Callable[[str, NameContext], Violation | None]


def check_name(name: str, field: Field, entity: Entity, language: str) -> list[Violation]:
    """Return the rules that a typed or existing `name` violates. `entity` must be masked."""
    return find_violations(name, NameContext(entity, language, field))


def find_violations(name: str, context: NameContext) -> list[Violation]:
    if not 0 < len(name) <= MAX_TERM_LENGTH:
        message = f"Enter 1 to {MAX_TERM_LENGTH} characters."
        return [Violation("empty or too long", message, is_overridable=False)]
    rules = _select_repairing_rules(name) + _OTHER_RULES
    return [violation for rule in rules if (violation := rule(name, context))]


def repair_name(name: str, entity: Entity, result: SourceResult, vote: Vote) -> str:
    """Return `name`, the text of `vote`, without the artifacts of a page title or a model."""
    language = result.language
    if not 0 < len(name) <= 2 * MAX_TERM_LENGTH:
        return name
    # A copy with a neighbor's letters is in the neighbor's language, unless it is in Latin script.
    if (
        LANGUAGES[language].primary_script != "Latn"
        and get_graph_kind(result, vote) == "consensus"
        and find_foreign_letters(name, language)
    ):
        return name
    context = NameContext(
        entity,
        language,
        vote.field,
        is_attested(result),
        is_from_graph(result),
        is_generated(result),
    )
    for rule in _select_repairing_rules(name):
        if (violation := rule(name, context)) and violation.replacement:
            name = violation.replacement
    if not context.is_from_graph:
        name = normalize_separators(name, entity, language)
    if is_machine_translated(result):
        name = strip_article(name, entity, language)
    return name if name.isascii() else convert_name_to_variant(name, entity, language) or name


def _select_repairing_rules(name: str) -> tuple[_Rule, ...]:
    """Return the rules that can correct `name`, in order. Most names have only letters."""
    if not name.replace(" ", "").isalpha():
        return _check_text, _check_punctuation, _check_title, _check_letters, _check_native_spelling
    if name.isascii():
        return (_check_native_spelling,)
    return _check_text, _check_letters, _check_native_spelling


def _suggest(code: str, instruction: str, name: str, replacement: str | None) -> Violation:
    """Return a violation whose message ends with `replacement`, if that differs from `name`."""
    if replacement and replacement != name:
        return Violation(code, f"{instruction}: write “{replacement}”.", replacement=replacement)
    return Violation(code, f"{instruction}.")


def _check_text(name: str, context: NameContext) -> Violation | None:
    return find_text_violation(name)


def _check_punctuation(name: str, context: NameContext) -> Violation | None:
    if context.is_attested:
        return None
    if not context.is_from_graph:
        stripped = strip_stray_punctuation(name, context.entity)
        without_period = strip_final_period(stripped, context.entity) or stripped
        if stripped != name:
            instruction = "Remove the punctuation around the name"
            return _suggest("stray punctuation", instruction, name, without_period)
        if without_period != name:
            replacement = strip_stray_punctuation(without_period, context.entity)
            return _suggest("added full stop", "Remove the final period", name, replacement)
    if marks := find_unpaired_marks(name, context.entity):
        return Violation("stray punctuation", f"Remove the unpaired {marks[0]}, or complete it.")
    return None


def _check_title(name: str, context: NameContext) -> Violation | None:
    # People search for "Surname, Given", so it is a valid alias.
    title = parse_title(name, context.entity, reorder=context.field == "label")
    if title.namespace:
        instruction = f"Remove the Wikipedia namespace “{title.namespace}:”"
        return _suggest("namespace", instruction, name, title.name)
    if title.qualifier:
        instruction = (
            f"Put “{title.qualifier}” in the description, unless it is part of the name"
            if title.name != name
            else f"Reword the name so that “{title.qualifier}” needs no brackets"
        )
        return _suggest("disambiguator", instruction, name, title.name)
    if title.is_inverted:
        return _suggest("inverted name", "Put the given name first", name, title.name)
    return None


def _check_letters(name: str, context: NameContext) -> Violation | None:
    language = context.language
    if (normalized := normalize_letters(name, language)) != name:
        instruction = f"Use the letters of {LANGUAGES[language].name}, without stress marks"
        return _suggest("wrong letter", instruction, name, normalized)
    if not context.is_attested and has_mixed_scripts(name, language):
        instruction = "Write each word in one script"
        return _suggest("wrong script", instruction, name, replace_homoglyphs(name, language))
    return None


def _check_native_spelling(name: str, context: NameContext) -> Violation | None:
    if context.field != "label" or context.is_attested or not context.entity.native_names:
        return None
    if spelling := find_native_spelling(name, context.entity, context.language):
        instruction = "Follow the item's statement of its native name"
        return _suggest("differs from native name", instruction, name, spelling)
    return None


def _check_variant(name: str, context: NameContext) -> Violation | None:
    entity, language = context.entity, context.language
    if not is_wrong_variant(name, language):
        return None
    instruction = f"Use the script of {LANGUAGES[language].name}"
    replacement = convert_name_to_variant(name, entity, language)
    return _suggest("wrong variant", instruction, name, replacement)


def _check_script(name: str, context: NameContext) -> Violation | None:
    entity, language = context.entity, LANGUAGES[context.language]
    if not is_in_script(name, language.code):
        # The Wikipedia of a language with Latin and other variants says nothing about the others.
        base_language = LANGUAGES.get(get_base_code(language.code), language)
        is_brand = (
            context.is_known
            and name == entity.english_label
            and not (name.islower() or has_personal_name(entity))
        )
        is_confirmed = (context.is_attested or is_brand) and "Latn" not in base_language.scripts
        if not find_foreign_letters(name, language.code) and (
            is_confirmed or is_latin_name_allowed(name, entity, language.code)
        ):
            return None
        return Violation("wrong script", f"Write the name in the script of {language.name}.")
    if not find_foreign_letters(name, language.code):
        return None
    # `_check_letters` reports the letters that have a replacement.
    name = replace_homoglyphs(normalize_letters(name, language.code), language.code)
    letters = find_foreign_letters(name, language.code)
    if not letters or _are_symbols(letters, entity):
        return None
    message = f"Replace the letters that {language.name} does not use: {' '.join(sorted(letters))}."
    return Violation("wrong script", message)


def _are_symbols(letters: set[str], entity: Entity) -> bool:
    """Return whether `letters` are part of the name in any language, like α in "α-amylase"."""
    latin_text = "".join(label for label in entity.labels.values() if is_in_script(label, "en"))
    return len(letters) <= 2 and letters <= set(latin_text)


def _check_number(name: str, context: NameContext) -> Violation | None:
    # An alias may count differently, as Charles V was also Charles I.
    if context.field != "label" or context.is_attested:
        return None
    if numbers := find_changed_number(name, context.entity):
        message = "Check the number {}: most of the item's labels have {}.".format(*numbers)
        return Violation("changed number", message)
    if context.is_generated and (number := find_added_number(name, context.entity)) is not None:
        return Violation("changed number", f"Remove the number {number}, which no other name has.")
    return None


def _check_order(name: str, context: NameContext) -> Violation | None:
    # A source that knows the person may confirm a stage name or an emigrant's name.
    if context.field != "label" or context.is_attested or context.is_generated:
        return None
    if has_english_name_order(name, context.entity, context.language):
        message = (
            f"Put the surname first, as {LANGUAGES[context.language].name} does for this person."
        )
        return Violation("name order", message)
    return None


def _check_copy(name: str, context: NameContext) -> Violation | None:
    entity, language = context.entity, context.language
    if context.is_copy and (kind := find_copy_error(name, context.field, entity, language)):
        return Violation(
            f"copied {kind}", f"Write the {LANGUAGES[language].name} form of the name."
        )
    return None


# Their replacements, if any, are only suggestions for a reviewer.
_OTHER_RULES = (_check_variant, _check_script, _check_number, _check_order, _check_copy)
