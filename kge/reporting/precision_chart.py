"""The chart of precision against the percentage of items answered."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from kge.reporting.rendering import render_template

# Pairs of the items answered and their precision, both in percent, sorted by the first.
Curve = Sequence[tuple[float, float]]


def draw_precision_chart(curves_by_language: Mapping[str, Curve], output_path: Path) -> None:
    """Write an SVG chart. Its y-axis starts at or below the last point of every curve."""
    final_precisions = (curve[-1][1] for curve in curves_by_language.values() if curve)
    y_min = min(80, int(min(final_precisions, default=0) // 20) * 20)
    render_template(
        "precision.svg", output_path, curves_by_language=curves_by_language, y_min=y_min
    )
