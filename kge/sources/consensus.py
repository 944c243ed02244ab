"""A source that votes for names on which other languages in the same script agree."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache

from kge.languages.codes import LANGUAGES, MUL, get_base_code
from kge.languages.scripts import is_in_script
from kge.languages.text import get_match_key
from kge.languages.titles import parse_title
from kge.sources.base import GraphSource
from kge.terms import Entity, Field, Gap, Vote

_MAX_LABEL_VOTES = 4
_MAX_EVIDENCE_LANGUAGES = 12


class ConsensusSource(GraphSource):
    kind = "consensus"

    def serves(self, language: str) -> bool:
        # Languages that use Han characters share the script but not their names.
        return not LANGUAGES[language].respells_names and "Hani" not in LANGUAGES[language].scripts

    def votes(self, entity: Entity, gap: Gap) -> Iterator[Vote]:
        if "label" in gap.fields:
            yield from _build_votes(entity, gap.language, "label")[:_MAX_LABEL_VOTES]
        if "alias" in gap.fields:
            yield from _build_votes(entity, gap.language, "alias")


@cache
def _get_voter_by_code(language: str) -> dict[str, str]:
    """Map each code that may vote for `language` to its base code, so en and en-gb count once."""
    script = LANGUAGES[language].primary_script
    return {MUL: MUL} | {
        code: get_base_code(code)
        for code, other in LANGUAGES.items()
        if other.primary_script == script and not other.respells_names
    }


def _group_voters_by_term(entity: Entity, language: str, field: Field) -> dict[str, set[str]]:
    """Map each label or alias to the voters for `language` that use it."""
    voter_by_code = _get_voter_by_code(language)
    terms = (
        entity.labels.items()
        if field == "label"
        else [(code, alias) for code, aliases in entity.aliases.items() for alias in aliases]
    )
    voters_by_term = defaultdict(set)
    for code, term in terms:
        if code in voter_by_code:
            voters_by_term[term].add(voter_by_code[code])
    return voters_by_term


def _build_votes(entity: Entity, language: str, field: Field) -> list[Vote]:
    """Return votes, strongest first, for names in `mul` or in at least two languages.

    A label that only one language uses is a candidate too, if no language has a different label.
    That is no consensus: the confidence model needs another reason to propose it.
    """
    spelling_counts_by_key: defaultdict[str, Counter[str]] = defaultdict(Counter)
    voters_by_key: defaultdict[str, set[str]] = defaultdict(set)
    for term, voters in _group_voters_by_term(entity, language, field).items():
        if is_in_script(term, language):
            name = parse_title(term, entity).name
            key = get_match_key(name)
            spelling_counts_by_key[key][name] += len(voters)
            voters_by_key[key] |= voters
    voter_count = len(set().union(*voters_by_key.values()))
    votes = [
        Vote(
            language,
            field,
            _select_most_common(spelling_counts_by_key[key]),
            strength=round(len(voters) / (voter_count + 1), 3),
            evidence={
                "agreeing": len(voters),
                "of": voter_count,
                "languages": " ".join(sorted(voters)[:_MAX_EVIDENCE_LANGUAGES]),
            },
        )
        for key, voters in voters_by_key.items()
        if len(voters) > 1 or MUL in voters or (field == "label" and len(voters_by_key) == 1)
    ]
    return sorted(votes, key=lambda vote: (-vote.strength, vote.value))


def _select_most_common(spelling_counts: Counter[str]) -> str:
    """Return the most common spelling, breaking ties alphabetically."""
    return min(spelling_counts, key=lambda spelling: (-spelling_counts[spelling], spelling))
