"""Question answering, after appendix E of the paper: whether the graph can name the answers."""

from collections.abc import Mapping, Sequence

from kge.evaluation.downstream.bootstrap import Observation
from kge.evaluation.downstream.graphs import Graphs, get_name_keys, to_match_keys
from kge.evaluation.downstream.task_files import Question

MEANINGS = {
    "entity_coverage": "Answer entities that have a name in the language, correct or not.",
    "name_coverage": (
        "Correct names of the answers that the graph has. They are the question's `names`, or "
        "else the labels and aliases in the real graph."
    ),
    "answerable": "Questions for which an answer has a name, correct or not.",
    "fall_in_unanswerable": "The relative fall in the questions for which no answer has a name.",
    "answered_correctly": "Questions for which an answer has a correct name.",
}

# The match keys of some names: a set for each graph.
_KeysByGraph = list[set[str]]
# For each graph, whether it has a correct name, by the answers that the name is of and its key.
_MatchesByName = dict[tuple[tuple[str, ...], str], list[bool]]


def observe_questions(
    questions: Sequence[Question], graphs: Graphs, language: str
) -> dict[str, list[Observation]]:
    """Return the observations of each measure. Two of them need the correct names."""
    keys_by_id = {
        entity_id: [get_name_keys(entity, language) for entity in graphs.get_versions(entity_id)]
        for question in questions
        for entity_id in question.answers
    }
    answerable, answered_correctly = [], []
    matches_by_name: _MatchesByName = {}
    for question in questions:
        cluster = question.answers[0]
        key_sets_by_graph = zip(*(keys_by_id[id_] for id_ in question.answers), strict=True)
        keys_by_graph = [set[str]().union(*key_sets) for key_sets in key_sets_by_graph]
        answerable.append(Observation(cluster, list(map(bool, keys_by_graph))))
        if question.names:
            correct_keys = to_match_keys(question.names, language)
            matches = _match_names(question.answers, correct_keys, keys_by_graph)
        else:
            matches = {} if graphs.real is None else _match_real_names(question, keys_by_id)
        if matches:
            has_match = list(map(any, zip(*matches.values(), strict=True)))
            answered_correctly.append(Observation(cluster, has_match))
            matches_by_name |= matches
    return {
        "entity_coverage": [
            Observation(entity_id, list(map(bool, keys))) for entity_id, keys in keys_by_id.items()
        ],
        "name_coverage": [
            Observation(entity_ids[0], values)
            for (entity_ids, _), values in matches_by_name.items()
        ],
        "answerable": answerable,
        # The net number of questions that became answerable, over those that were not before.
        "fall_in_unanswerable": [
            Observation(cluster, [value - values[0] for value in values], weight=1 - values[0])
            for cluster, values, _ in answerable
        ],
        "answered_correctly": answered_correctly,
    }


def _match_names(
    entity_ids: tuple[str, ...], correct_keys: set[str], keys_by_graph: _KeysByGraph
) -> _MatchesByName:
    return {(entity_ids, key): [key in keys for keys in keys_by_graph] for key in correct_keys}


def _match_real_names(question: Question, keys_by_id: Mapping[str, _KeysByGraph]) -> _MatchesByName:
    """Take the names of each answer in the last graph, the real one, as its correct names."""
    matches: _MatchesByName = {}
    for entity_id in question.answers:
        matches |= _match_names((entity_id,), keys_by_id[entity_id][-1], keys_by_id[entity_id])
    return matches
