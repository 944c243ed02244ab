"""The progress of one request to one source: its unsent questions and received outcomes."""

from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from kge.sources.runner import Failure, Outcome, SourceRunner
from kge.terms import Gap, Request, Score, SourceResult, Vote


class SourceRequest:
    def __init__(self, runner: SourceRunner, request: Request) -> None:
        self.pending_questions: Sequence[object] = runner.source.questions(request)
        self.outcomes: list[Outcome] = []
        self._source_name, self._source = runner.name, runner.source
        self._request = request
        self._initial_question_count = len(self.pending_questions)
        self._queried_gaps = request.gaps
        # By language: the number of outcomes from before its label was settled.
        self._settled_after: dict[str, int] = {}

    @property
    def skipped_count(self) -> int:
        """The number of questions that early stopping removed."""
        kept_count = len(self.outcomes) + len(self.pending_questions)
        return max(0, self._initial_question_count - kept_count)

    @property
    def pending_gaps(self) -> tuple[Gap, ...]:
        return self._request.gaps if self.pending_questions else ()

    def drop_labels(self, settled_languages: Collection[str]) -> None:
        """Stop requesting the label in `settled_languages`. The entity's masking is unchanged.

        A gap with aliases stays whole, since any voter may add one or support an existing name.
        """
        if not self.pending_questions:
            return
        for language in settled_languages:
            self._settled_after.setdefault(language, len(self.outcomes))
        gaps = tuple(self._iter_remaining_gaps(settled_languages))
        if gaps == self._request.gaps:
            return
        candidates = tuple(
            term
            for term in self._request.candidates
            if term.field == "description"
            or term.language not in settled_languages
            or any(gap.language == term.language and "alias" in gap.fields for gap in gaps)
        )
        self._request = replace(self._request, gaps=gaps, candidates=candidates)
        pending_voters = set(map(self._source.voter, self.pending_questions))
        questions = self._source.questions(self._request) if gaps else ()
        self.pending_questions = [
            question for question in questions if self._source.voter(question) in pending_voters
        ]
        if not self.outcomes:
            self._queried_gaps = gaps

    def pop_questions(self, *, one_voter: bool) -> Sequence[object]:
        """Remove and return the next questions. The caller appends their `outcomes`.

        With `one_voter`, return only the next voter's questions if a label is still open.
        """
        questions, self.pending_questions = self.pending_questions, ()
        if not (one_voter and len(questions) > 1 and self._has_open_label()):
            return questions
        get_voter = self._source.voter
        voter = get_voter(questions[0])
        self.pending_questions = [other for other in questions if get_voter(other) != voter]
        return [question for question in questions if get_voter(question) == voter]

    def iter_results(self) -> Iterator[SourceResult]:
        """Yield a result per queried language, and another for outcomes after it was settled.

        A skipped language has no result, because skipping is neither failing nor abstaining.
        """
        # Rejections belong to the whole request, so only the first result counts them.
        rejected: tuple[str, ...] = ()
        for outcome in self.outcomes:
            if not isinstance(outcome, Failure):
                rejected += outcome.rejected
        for gap in self._queried_gaps:
            split_index = self._settled_after.get(gap.language, len(self.outcomes))
            if outcomes := self.outcomes[:split_index]:
                yield self._build_result(gap.language, outcomes, rejected, False)
                rejected = ()
            if outcomes := self.outcomes[split_index:]:
                yield self._build_result(gap.language, outcomes, rejected, True)
                rejected = ()

    def _build_result(
        self,
        language: str,
        outcomes: Sequence[Outcome],
        rejected: tuple[str, ...],
        is_after_settlement: bool,
    ) -> SourceResult:
        votes: list[Vote] = []
        scores: list[Score] = []
        failure = None
        for outcome in outcomes:
            if isinstance(outcome, Failure):
                failure = failure or outcome.reason
            else:
                votes += [vote for vote in outcome.votes if vote.language == language]
                scores += [score for score in outcome.scores if score.language == language]
        return SourceResult(
            source=self._source_name,
            family=self._source.family,
            language=language,
            votes=tuple(votes),
            scores=tuple(scores),
            rejected=rejected,
            failure=failure,
            kind=self._source.kind,
            is_after_settlement=is_after_settlement,
        )

    def _has_open_label(self) -> bool:
        return any(
            "label" in gap.fields and gap.language not in self._settled_after
            for gap in self._request.gaps
        )

    def _iter_remaining_gaps(self, settled_languages: Collection[str]) -> Iterator[Gap]:
        for gap in self._request.gaps:
            if gap.language not in settled_languages or "alias" in gap.fields:
                yield gap
            elif fields := tuple(field for field in gap.fields if field != "label"):
                # A multilingual source keeps the label in the gap, because an answer with a
                # description but no label would be taken for an abstention.
                yield gap if self._source.multilingual else Gap(gap.language, fields)
