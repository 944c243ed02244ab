"""Writing of an item's description: selects facts, and words them by the best method available."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice
from typing import NamedTuple

from kge.descriptions.facts import Fact, FactSelection, MentionReader, select_facts
from kge.descriptions.gender import get_gender, is_gendered_language
from kge.descriptions.learned_wording import LearnedWriter
from kge.descriptions.lexicon import Lexicon, load_shipped_lexicon
from kge.descriptions.model import GENDERS, DescriptionModel, Gender, create_model
from kge.descriptions.patterns import PatternWriter
from kge.descriptions.roles import OCCUPATION_ROLES
from kge.descriptions.shipped import load_shipped_model
from kge.descriptions.wording import Wording
from kge.languages.codes import get_base_code
from kge.terms import Entity


class Description(NamedTuple):
    wording: Wording
    selection: FactSelection
    gender: Gender | None  # The gender that the wording agrees with, if it matters.


class DescriptionWriter:
    def __init__(
        self,
        custom_models: Mapping[str, DescriptionModel] | None = None,
        *,
        use_templates: bool = True,
    ) -> None:
        """Use `custom_models` by language, and the shipped models for other languages.

        Without `use_templates`, every language is worded like one that has no model.
        """
        self._custom_models = custom_models or {}
        self._custom_lexicons = {
            code: Lexicon(get_base_code(code), model) for code, model in self._custom_models.items()
        }
        self._use_templates = use_templates

    def write_description(self, entity: Entity, language: str) -> Description | None:
        """Return a description that says only what the statements of `entity` say, if any."""
        if entity.is_property or not (entity.classes or entity.statements):
            return None
        model = self._get_model(language)
        # Which facts are salient depends little on the language, and English has the most data.
        selection_model = self._get_model("en") or create_model("en")
        selection = select_facts(entity, MentionReader(entity, self._get_lexicon), selection_model)
        gender = get_gender(entity) if entity.is_human else None
        if gender == "other" or (entity.is_human and not gender):
            # Only a wording that suits both grammatical genders is safe.
            male, female = (
                _word_facts(entity, language, selection, model, gender) for gender in GENDERS
            )
            gender, wording = None, male if male and female and male.text == female.text else None
        else:
            wording = _word_facts(entity, language, selection, model, gender)
        return wording and Description(
            wording, selection, gender if is_gendered_language(language) else None
        )

    def _get_model(self, language: str) -> DescriptionModel | None:
        if not self._use_templates and language != "en":
            return None
        custom_model = self._custom_models.get(
            language, self._custom_models.get(get_base_code(language))
        )
        return custom_model or load_shipped_model(language)

    def _get_lexicon(self, language: str) -> Lexicon:
        return self._custom_lexicons.get(language) or load_shipped_lexicon(language)


def _word_facts(
    entity: Entity,
    language: str,
    selection: FactSelection,
    model: DescriptionModel | None,
    gender: Gender | None,
) -> Wording | None:
    """Prefer a learned template with some of the details to a pattern with all of them."""
    pattern_writer = PatternWriter(entity, language, gender)
    learned_writer = model and LearnedWriter(model, entity, language, gender)
    heads = _select_heads(selection.heads, learned_writer or pattern_writer, entity.is_human)
    if not heads:
        return None
    if learned_writer:
        for head_subset, detail_subset in _iter_fact_subsets(heads, selection.details):
            if wording := learned_writer.write_facts(head_subset, detail_subset):
                return wording
    return pattern_writer.write_facts(heads, selection.details)


def _iter_fact_subsets(
    heads: dict[Fact, str], details: Sequence[Fact]
) -> Iterator[tuple[dict[Fact, str], Sequence[Fact]]]:
    """Yield the first heads with subsets of `details`, the largest first. None is left empty."""
    for detail_count in range(len(details), 0, -1) if details else (0,):
        for detail_subset in combinations(details, detail_count):
            for head_count in range(len(heads), 0, -1):
                yield dict(islice(heads.items(), head_count)), detail_subset


def _select_heads(
    facts: Sequence[Fact], writer: LearnedWriter | PatternWriter, is_human: bool
) -> dict[Fact, str]:
    """Return the first head that can be worded, and other occupations that most others mention."""
    texts_by_fact: dict[Fact, str] = {}
    for fact in facts:
        if texts_by_fact and not (is_human and fact.mention_rate > 0.5):
            break
        # An occupation that no description mentions would misrepresent the person.
        if is_human and facts[0].mention_rate and not fact.mention_rate:
            break
        text = writer.write_head(fact)
        if text and not any(_is_repeated(text, other) for other in texts_by_fact.values()):
            texts_by_fact[fact] = text
    return dict(islice(texts_by_fact.items(), len(OCCUPATION_ROLES)))


def _is_repeated(text: str, other_text: str) -> bool:
    """Return whether one text contains the other, as "film actor" does "actor"."""
    return text.lower() in other_text.lower() or other_text.lower() in text.lower()
