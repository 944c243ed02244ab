from kge.terms import Entity, NativeName
from tests.helpers import expand_language_keys

HUMAN, TOWN, FILM = "Q5", "Q3957", "Q11424"


def make_entity(labels=None, class_id=None, native_names=None, **fields):
    """Return an entity from {"en fr": label}, and from native names by language code."""
    return Entity(
        "Q1",
        expand_language_keys(labels),
        classes=(class_id,) if class_id else (),
        native_names=tuple(
            NativeName(code, text, "P1559") for code, text in (native_names or {}).items()
        ),
        **fields,
    )
