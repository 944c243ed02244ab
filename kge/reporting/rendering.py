"""Rendering of Jinja templates, with autoescaping."""

from pathlib import Path
from typing import Any

from kge.errors import ConfigError
from kge.io.files import PathLike, open_atomic
from kge.languages.codes import LANGUAGES
from kge.reporting.coverage import Coverage


def render_template(template_name: str, output: Path, **values: Any) -> None:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        optimized=False,  # A template is rendered once, so optimizing it costs more than it saves.
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = "{:,.0f}".format
    environment.globals["format_percentage"] = _format_percentage
    environment.globals["language_name"] = lambda code: LANGUAGES[code].name
    with open_atomic(output) as file:
        file.write(environment.get_template(template_name).render(values))


def draw_coverage(coverage: Coverage, output: PathLike) -> None:
    """Write an SVG chart of each language's labels, aliases and descriptions, by tier.

    Args:
        coverage: The result of `kge.coverage`.
        output: The file to write.

    Raises:
        KgeError: If `output` does not end in .svg, or cannot be written.
    """
    if Path(output).suffix.lower() != ".svg":
        raise ConfigError(f"{output}: the chart is SVG, so the file name must end in .svg.")
    render_template("coverage.svg", Path(output), coverage=coverage)


def _format_percentage(part: float, whole: float) -> str:
    return f"{part / whole:.0%}" if whole else "–"
