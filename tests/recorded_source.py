"""Sources that replay labels from a JSON file of the form {entity: {language: [label, ...]}}."""

import json
from pathlib import Path

from pydantic import FilePath

from kge.sources.base import Source, SourceSettings
from kge.terms import Answer, Vote


class RecordedSettings(SourceSettings):
    file: FilePath


class RecordedLlm(Source):
    family = "llm"
    settings_type = RecordedSettings
    cached = False
    batch_size = 1000

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self._labels = json.loads(settings.file.read_bytes())

    async def answer(self, questions):
        return [
            Answer(
                tuple(
                    Vote(gap.language, "label", label)
                    for gap in request.gaps
                    for label in self._labels.get(request.entity.id, {}).get(gap.language, ())
                )
            )
            for request in questions
        ]


class RecordedTranslation(RecordedLlm):
    family = "mt"


def write_recorded_source(path, labels, source_class=RecordedLlm):
    """Write `labels` to `path`, and return the settings of a source that replays them."""
    Path(path).write_text(json.dumps(labels))
    return {"type": f"{__name__}:{source_class.__name__}", "file": str(path)}
