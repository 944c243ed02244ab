import typer

import kge
from kge.cli import options


def doctor(
    config: options.ConfigName = "laptop",
    to: options.TargetLanguages = None,
    contact: options.Contact = None,
    assignments: options.Assignments = None,
) -> None:
    """Query each configured source once, and suggest a fix for each that fails."""
    from kge.cli import display

    settings = options.parse_assignments(assignments)
    diagnoses = kge.doctor(to, config=config, contact=contact, settings=settings)
    table = display.create_table("Source", "", "Detail")
    for diagnosis in diagnoses:
        table.add_row(diagnosis.source, "ok" if diagnosis.ok else "FAILED", diagnosis.detail)
    display.create_console().print(table)
    raise typer.Exit(0 if all(diagnosis.ok for diagnosis in diagnoses) else 1)
