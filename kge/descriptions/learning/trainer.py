"""The description half of `kge learn`: samples entities, finds their values, and trains."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from kge.concurrency import run_blocking
from kge.descriptions.learning.training import create_example, train_model
from kge.descriptions.model import DescriptionModel
from kge.graph.classes import ClassLabels
from kge.graph.inputs import Input
from kge.graph.sampling import HashSample
from kge.terms import Entity


class DescriptionTrainer:
    def __init__(
        self,
        inputs: Sequence[Input],
        class_file: Path | None,
        languages: Sequence[str],
        sample_size: int,
    ) -> None:
        """Prepare to sample up to `sample_size` entities per language, before `inputs` are read.

        The labels of values come from `class_file`, and from one more pass over `inputs`.
        They are fetched if `inputs` are.
        """
        self._inputs = inputs
        self._class_file = class_file
        self._samples_by_language = {code: HashSample[Entity](sample_size) for code in languages}
        for input_ in () if class_file else inputs:
            input_.make_rewindable()

    def sample_entities(
        self, entities: Iterable[Entity], is_excluded: Callable[[str], bool]
    ) -> Iterator[Entity]:
        """Yield `entities` unchanged, so that the pass that samples names also serves this one."""
        for entity in entities:
            for language, sample in self._samples_by_language.items():
                example = create_example(entity, language)
                if example and not is_excluded(entity.id):
                    sample.add(entity.id, example)
            yield entity

    def train_models(self, limit: int | None) -> dict[str, DescriptionModel]:
        """Return the models that have a template, by language. Read at most `limit` entities."""
        examples_by_language = {
            language: examples
            for language, sample in self._samples_by_language.items()
            if (examples := sample.get_values())
        }
        if not examples_by_language:
            return {}
        class_labels = ClassLabels(list(examples_by_language))
        all_examples = [entity for examples in examples_by_language.values() for entity in examples]
        class_labels.load_classes(self._inputs, self._class_file, limit, entities=all_examples)
        models = (
            train_model(run_blocking(class_labels.attach_values(examples)), language)
            for language, examples in examples_by_language.items()
        )
        return {model.language: model for model in models if model.templates}
