"""Fitting the reranker on entities that the name models did not see."""

import random
from collections.abc import Sequence
from itertools import cycle, islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from kge.terms import Entity
from kge.transliteration.features import FLUENCY_FEATURE_COUNT, compute_features
from kge.transliteration.model_files import TransliterationModel
from kge.transliteration.prediction import generate_hypothesis_sets
from kge.transliteration.source_names import convert_to_training_variant
from training.evaluation import is_same_name, thin_entity

# How many labels an example keeps besides the English one. Real gaps have few.
_OTHER_LABEL_COUNTS = (0, 1, 2, 3, 3, 3, 3, 8, 100)
_MAX_REPETITIONS = 2
_HIDDEN_WIDTHS = (128, 64)
_DROPOUT = 0.15
_EPOCH_COUNT = 10
_BATCH_SIZE = 128
_LEARNING_RATE = 6e-3
_WEIGHT_DECAY = 0.15
# The share of examples that are shown as they would be from a model of format version 1.
_VERSION_1_SHARE = 0.08


class RerankerExample(NamedTuple):
    features: NDArray[np.float32]
    is_correct: list[bool]  # For each row.


def create_examples(
    model: TransliterationModel, entities: Sequence[Entity], count: int
) -> list[RerankerExample]:
    generator, language = random.Random(0), model.language
    entities = list(islice(cycle(entities), min(count, _MAX_REPETITIONS * len(entities))))
    thinned = [
        thin_entity(entity, language, generator.choice(_OTHER_LABEL_COUNTS), generator)
        for entity in entities
    ]
    sets_by_index = generate_hypothesis_sets(model, thinned)
    matrices = compute_features(model, list(sets_by_index.values()))
    examples = []
    for (index, set_), features in zip(sets_by_index.items(), matrices, strict=True):
        expected = convert_to_training_variant(entities[index].labels[language], language)
        texts = (hypothesis.text for hypothesis in set_.hypotheses_by_key.values())
        is_correct = [is_same_name(text, expected) for text in texts]
        examples.append(RerankerExample(features.astype(np.float32), is_correct))
    return examples


def fit_reranker(examples: Sequence[RerankerExample], path: Path) -> None:
    """Maximize the probability of the correct hypothesis or, if there is none, of the remainder."""
    torch.manual_seed(0)
    rows = torch.as_tensor(np.concatenate([example.features for example in examples]))
    mean, scale = rows.mean(0), rows.std(0).clamp(min=0.1)
    widths = rows.shape[1], *_HIDDEN_WIDTHS, 1
    layers = [nn.Linear(*shape) for shape in pairwise(widths)]
    network = nn.Sequential(
        layers[0],
        *(part for layer in layers[1:] for part in (nn.ReLU(), nn.Dropout(_DROPOUT), layer)),
    )
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    batches = [
        batch
        for _ in range(_EPOCH_COUNT)
        for batch in torch.randperm(len(examples)).split(_BATCH_SIZE)
    ]
    step_count = max(len(batches), 20)  # The warm-up needs at least two steps.
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, _LEARNING_RATE, step_count, pct_start=0.1
    )
    for indices in batches:
        features, owners, is_correct = _collate([examples[index] for index in indices.tolist()])
        weights = network((features - mean) / scale)[:, 0].clamp(-30, 30).exp()
        zeros = torch.zeros(len(indices))
        correct_weights = zeros.index_add(0, owners, weights * is_correct)
        totals = 1 + zeros.index_add(0, owners, weights)
        loss = (totals.log() - correct_weights.where(correct_weights > 0, 1).log()).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():  # Fold the standardization into the first layer.
        layers[0].weight /= scale
        layers[0].bias -= layers[0].weight @ mean
        np.savez(path, *(torch.vstack([layer.weight.T, layer.bias]).numpy() for layer in layers))


def _collate(examples: Sequence[RerankerExample]) -> tuple[torch.Tensor, ...]:
    """Return all rows, the index of each row's example, and whether each row is correct."""
    features = torch.as_tensor(np.concatenate([example.features for example in examples]))
    owners = torch.repeat_interleave(torch.tensor([len(example.features) for example in examples]))
    is_version_1 = torch.rand(len(examples)) < _VERSION_1_SHARE
    features[is_version_1[owners], :FLUENCY_FEATURE_COUNT] = 0
    return (
        features,
        owners,
        torch.tensor([value for example in examples for value in example.is_correct]),
    )
