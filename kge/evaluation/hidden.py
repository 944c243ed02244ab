"""Scoring hidden-term examples: precision as a function of the percentage of items answered."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from msgspec import Struct

from kge.config.schema import Config
from kge.evaluation.batch_ranking import iter_top_proposals
from kge.evaluation.examples import EvaluationExample
from kge.evaluation.sampling import Sample
from kge.languages.variants import get_variant_match_key
from kge.ranking.confidence.estimator import ConfidenceEstimator
from kge.ranking.reliability import Reliabilities
from kge.terms import Proposal

OTHER_CLASSES, NO_CLASS = "other", "no class"  # The groups of items without a reported class.
_MIN_LABELS_BY_BUCKET = {"up to 2": 0, "3 to 5": 3, "6 to 10": 6, "11 to 20": 11, "over 20": 21}
_REPORTED_CLASS_COUNT = 4
_CURVE_POINT_COUNT = 100  # Approximate: longer curves are downsampled.

MEANINGS = {
    "top_right": "the percentage of items whose top proposal equals the hidden term.",
    "answered_at_90": "the most items, in percent, that any threshold answers at 90% precision.",
    "answered_at_95": "the same at 95% precision.",
    "from_half": (
        "the percentage of items with a proposal of confidence 0.5 or more, and the percentage "
        "of those proposals that are correct."
    ),
    "from_nine_tenths": "the same from a confidence of 0.9.",
}


class ScoredExample(NamedTuple):
    example: EvaluationExample
    confidence: float | None  # None if nothing was proposed.
    is_correct: bool


class CurvePoint(Struct, frozen=True):
    """The result of accepting every proposal with at least this confidence."""

    confidence: float
    answered: float  # Percentage of the items.
    precision: float | None  # In percent; None if no proposal is accepted.


class GroupResult(Struct, frozen=True):
    """Metrics for a group of examples, in percent."""

    items: int  # The number of examples.
    top_right: float  # Items whose top proposal is correct, at any confidence.
    answered_at_90: float  # The most items that any threshold answers at 90% precision.
    answered_at_95: float
    from_half: CurvePoint  # At a confidence threshold of 0.5.
    from_nine_tenths: CurvePoint  # At a confidence threshold of 0.9.


class LanguageResult(Struct, frozen=True):
    overall: GroupResult
    by_type: dict[str, GroupResult]  # By class name.
    by_label_count: dict[str, GroupResult]
    curve: list[CurvePoint]  # In order of descending confidence.
    left_out: dict[str, int]  # The number of the input's other entities, by reason.
    meanings: dict[str, str]  # By field of `GroupResult`.


def score_examples(
    examples: Sequence[EvaluationExample],
    config: Config,
    estimator: ConfidenceEstimator,
    reliabilities: Reliabilities,
) -> list[ScoredExample]:
    """Rank the candidates of each example, and compare the top proposal with the hidden term."""
    work_items = (example.work_item for example in examples)
    fields = {example.field for example in examples}
    proposals = iter_top_proposals(work_items, fields, config, estimator, reliabilities)
    return list(map(_score_example, examples, proposals, strict=True))


def _score_example(example: EvaluationExample, proposal: Proposal | None) -> ScoredExample:
    if not proposal:
        return ScoredExample(example, confidence=None, is_correct=False)
    is_correct = get_variant_match_key(proposal.value, example.language) == example.expected_key
    return ScoredExample(example, proposal.confidence, is_correct)


def list_reported_classes(examples: Iterable[EvaluationExample]) -> dict[str, list[str]]:
    """Return the IDs of the most common classes by language, most common first."""
    counts_by_language: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for example in examples:
        counts_by_language[example.language].update(example.entity.classes)
    return {
        language: [class_id for class_id, _ in counts.most_common(_REPORTED_CLASS_COUNT)]
        for language, counts in counts_by_language.items()
    }


def summarize_by_language(
    scored_examples: Sequence[ScoredExample], sample: Sample, class_names: Mapping[str, str]
) -> dict[str, LanguageResult]:
    """Summarize the scored examples of `sample`. `class_names` names its reported classes."""
    groups = _group_examples(scored_examples, lambda example: example.language)
    class_ids = list_reported_classes(sample.examples)
    return {
        language: _summarize_language(
            group,
            {class_id: class_names[class_id] for class_id in class_ids[language]},
            sample.left_out[language],
        )
        for language, group in groups.items()
    }


def _summarize_language(
    scored_examples: Sequence[ScoredExample],
    class_names: Mapping[str, str],
    left_out: dict[str, int],
) -> LanguageResult:
    type_groups = _group_examples(scored_examples, partial(_get_type_name, class_names))
    bucket_groups = _group_examples(scored_examples, _get_label_count_bucket)
    curve = _compute_curve(scored_examples)
    step = max(1, len(curve) // _CURVE_POINT_COUNT)
    return LanguageResult(
        overall=_summarize_group(scored_examples),
        by_type={
            name: _summarize_group(type_groups[name])
            for name in (*class_names.values(), OTHER_CLASSES, NO_CLASS)
            if name in type_groups
        },
        by_label_count={
            bucket: _summarize_group(bucket_groups[bucket])
            for bucket in _MIN_LABELS_BY_BUCKET
            if bucket in bucket_groups
        },
        curve=curve[:-1:step] + curve[-1:],
        left_out=left_out,
        meanings=MEANINGS,
    )


def _group_examples(
    scored_examples: Iterable[ScoredExample], get_key: Callable[[EvaluationExample], str]
) -> dict[str, list[ScoredExample]]:
    groups: dict[str, list[ScoredExample]] = {}
    for scored in scored_examples:
        groups.setdefault(get_key(scored.example), []).append(scored)
    return dict(sorted(groups.items()))


def _get_label_count_bucket(example: EvaluationExample) -> str:
    return next(
        bucket
        for bucket, min_labels in reversed(_MIN_LABELS_BY_BUCKET.items())
        if len(example.entity.labels) >= min_labels
    )


def _get_type_name(class_names: Mapping[str, str], example: EvaluationExample) -> str:
    """Return the name of the first class in `class_names` that the example has."""
    classes = example.entity.classes
    names = (name for class_id, name in class_names.items() if class_id in classes)
    return next(names, OTHER_CLASSES if classes else NO_CLASS)


def _compute_curve(scored_examples: Sequence[ScoredExample]) -> list[CurvePoint]:
    """Return one point per distinct confidence, descending: a threshold cannot split a tie."""
    outcomes = sorted(
        (
            (confidence, is_correct)
            for _, confidence, is_correct in scored_examples
            if confidence is not None
        ),
        reverse=True,
    )
    correct_counts = list(accumulate(int(is_correct) for _, is_correct in outcomes))
    # Of equal confidences, the last overwrites the others.
    count_by_confidence = {confidence: count for count, (confidence, _) in enumerate(outcomes, 1)}
    return [
        CurvePoint(
            confidence,
            answered=round(100 * count / len(scored_examples), 2),
            precision=round(100 * correct_counts[count - 1] / count, 2),
        )
        for confidence, count in count_by_confidence.items()
    ]


def _summarize_group(scored_examples: Sequence[ScoredExample]) -> GroupResult:
    curve = _compute_curve(scored_examples)
    correct_count = sum(scored.is_correct for scored in scored_examples)
    return GroupResult(
        items=len(scored_examples),
        top_right=round(100 * correct_count / len(scored_examples), 2),
        answered_at_90=_get_max_answered(curve, min_precision=90),
        answered_at_95=_get_max_answered(curve, min_precision=95),
        from_half=_get_point_at(curve, threshold=0.5),
        from_nine_tenths=_get_point_at(curve, threshold=0.9),
    )


def _get_max_answered(curve: Sequence[CurvePoint], min_precision: float) -> float:
    return max(
        (point.answered for point in curve if (point.precision or 0) >= min_precision), default=0
    )


def _get_point_at(curve: Sequence[CurvePoint], threshold: float) -> CurvePoint:
    accepted_points = (
        CurvePoint(threshold, point.answered, point.precision)
        for point in reversed(curve)
        if point.confidence >= threshold
    )
    return next(accepted_points, CurvePoint(threshold, 0, None))
