"""Train the shipped name models, and then the reranker that all of them share."""

import logging
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from kge.errors import KgeError
from kge.transliteration.model_files import TransliterationModel
from kge.transliteration.registry import RERANKER_FILE, SHIPPED_DIRECTORY
from training.corpus import read_benchmark_ids, read_entities
from training.glossary import write_name_glossaries
from training.name_models import LIMITS_BY_LANGUAGE, select_reranker_entities, train_name_model

log = logging.getLogger("training")

app = typer.Typer(add_completion=False)


@app.command()
def train_models(
    data_directory: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, help="See docs/development.md.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", file_okay=False, help="The model directory.")
    ] = SHIPPED_DIRECTORY,
    to: Annotated[
        str | None, typer.Option(help="Retrain only these languages, such as ka,hy.")
    ] = None,
) -> None:
    """Train the name models in languages.toml, and refit the reranker to all models in OUTPUT."""
    from training.reranker import create_examples, fit_reranker  # Fails early without torch.

    languages = to.split(",") if to else list(LIMITS_BY_LANGUAGE)
    if unknown := set(languages) - LIMITS_BY_LANGUAGE.keys():
        raise typer.BadParameter(f"Add {min(unknown)!r} to training/languages.toml first.")
    entities, benchmark_ids = read_entities(data_directory), read_benchmark_ids(data_directory)
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as glossary_directory:
        glossary_paths = sorted(data_directory.glob("transliteration/*.train.tsv.gz"))
        glossary_paths += write_name_glossaries(data_directory, Path(glossary_directory))
        for language in languages:
            log.info("Training the model for %s", language)
            train_name_model(language, entities, glossary_paths, benchmark_ids, output)
    examples = []
    for model in map(
        TransliterationModel,
        filter(Path.exists, (output / f"{code}.zip" for code in LIMITS_BY_LANGUAGE)),
    ):
        count = LIMITS_BY_LANGUAGE[model.language].reranker_example_count
        held_out = select_reranker_entities(model.language, entities, benchmark_ids)
        examples += create_examples(model, held_out, count)
    log.info("Fitting the reranker to %d examples", len(examples))
    fit_reranker(examples, output / RERANKER_FILE)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    try:
        app(prog_name="python -m training")
    except (OSError, KgeError) as error:
        sys.exit(f"Error: {error}")
