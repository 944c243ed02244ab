from kge.terms import Entity

GERMANY, POLAND, SWITZERLAND, USA = "Q183", "Q36", "Q39", "Q30"
WRITER, POLITICIAN, JOURNALIST, FILM_ACTOR = "Q36180", "Q82955", "Q1930187", "Q10800557"
CITY, FILM = "Q515", "Q11424"


def make_entity(class_id, descriptions=None, *, values=(), **fields):
    """Return an entity whose keyword arguments such as P17 are statements with one or more IDs."""
    statements = {
        property_id: tuple(fields.pop(property_id).split())
        for property_id in list(fields)
        if property_id.startswith("P")
    }
    return Entity(
        "Q9000001",
        {"en": "Example"},
        descriptions or {},
        classes=(class_id,),
        statements=statements,
        values_by_id={value.id: value for value in values},
        **fields,
    )


def make_person(gender, descriptions=None, **fields):
    return make_entity("Q5", descriptions, gender=gender, **fields)
