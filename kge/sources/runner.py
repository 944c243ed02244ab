"""The wrapper around every source: caching, deduplication, retries, budget and metrics."""

import asyncio
import hashlib
import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from itertools import batched
from typing import Any

import msgspec

from kge.concurrency import cancel_tasks
from kge.errors import CallError
from kge.io.retry import RetryExecutor
from kge.sources.base import Source
from kge.sources.budget import Budget, BudgetExceededError
from kge.sources.cache import AnswerCache
from kge.terms import Answer, Record, Usage

log = logging.getLogger(__name__)

# Cached like a question, to record that a source has answered with its current settings.
_HAS_ANSWERED_MARKER = "has answered"


class Failure(Record, frozen=True):
    reason: str


Outcome = Answer | Failure


class SourceRunner:
    def __init__(
        self, name: str, source: Source[Any, Any], cache: AnswerCache, budget: Budget
    ) -> None:
        self.name = name
        self.source = source
        # Calls, cache hits, tokens, cost and busy seconds: the source's `effort` in summary.json.
        self.metrics: defaultdict[str, float] = defaultdict(int)
        # Cache misses that were sent to the source, and how many of them have an outcome.
        self.submitted_count = self.completed_count = 0
        self.is_started = False
        # Whether one instance answers for all workers.
        self.is_shared = source.is_remote or source.shares_model
        self._cache = cache
        self._budget = budget
        self._retry_executor = RetryExecutor(source.settings)
        identity = [source.settings.type, source.cache_identity()]
        self._key_salt = hashlib.sha256(msgspec.json.encode(identity, order="sorted")).digest()
        self._tasks_by_key: dict[bytes, asyncio.Task[dict[bytes, Outcome]]] = {}
        self._active_call_count = 0
        self._last_update_time = 0.0
        self._logged_reasons: set[str] = set()
        # Questions that a remote source refused before its first answer in this process.
        self._refusal_count = 0
        self._has_answered = False

    async def start(self) -> None:
        await self.source.start()
        self.is_started = True

    async def query(self, questions: Sequence[object]) -> list[Outcome]:
        """Return one outcome per question, from the cache, a call in flight or a new call."""
        if not self.source.cached:
            calls = map(self._call_with_retries, batched(questions, self.source.batch_size))
            return [outcome for batch in await asyncio.gather(*calls) for outcome in batch]

        keys = [self.get_cache_key(question) for question in questions]
        questions_by_key = dict(zip(keys, questions, strict=True))
        outcomes_by_key: dict[bytes, Outcome] = dict(
            self._cache.get_answers(list(questions_by_key))
        )
        self.metrics["cached"] += len(outcomes_by_key)
        missing_keys = [key for key in questions_by_key if key not in outcomes_by_key]
        new_keys = [key for key in missing_keys if key not in self._tasks_by_key]
        self.submitted_count += len(new_keys)
        for batch_keys in batched(new_keys, self.source.batch_size):
            batch = {key: questions_by_key[key] for key in batch_keys}
            task = asyncio.create_task(self._fetch_and_cache(batch))
            self._tasks_by_key.update(dict.fromkeys(batch_keys, task))
        for fetched in await asyncio.gather(*{self._tasks_by_key[key] for key in missing_keys}):
            outcomes_by_key |= fetched
        return [outcomes_by_key[key] for key in keys]

    def get_cache_key(self, question: object) -> bytes:
        encoded = msgspec.json.encode(question, order="deterministic")
        return hashlib.blake2b(encoded, key=self._key_salt, digest_size=16).digest()

    async def close(self) -> None:
        await cancel_tasks(set(self._tasks_by_key.values()))
        await self.source.close()

    async def _fetch_and_cache(self, questions_by_key: dict[bytes, object]) -> dict[bytes, Outcome]:
        outcomes = await self._call_with_retries(list(questions_by_key.values()))
        outcomes_by_key = dict(zip(questions_by_key, outcomes, strict=True))
        answers_by_key = {
            key: answer for key, answer in outcomes_by_key.items() if isinstance(answer, Answer)
        }
        if answers_by_key and self.source.is_remote and not self._has_answered:
            self._has_answered = True
            answers_by_key[self.get_cache_key(_HAS_ANSWERED_MARKER)] = Answer()
        await self._cache.put_answers(answers_by_key)
        for key in questions_by_key:
            del self._tasks_by_key[key]
        self.completed_count += len(questions_by_key)
        return outcomes_by_key

    async def _call_with_retries(self, questions: Sequence[object]) -> Sequence[Outcome]:
        try:
            return await self._retry_executor.call_with_retries(
                partial(self._call_within_budget, questions)
            )
        except BudgetExceededError:
            reason = "over budget"
        except CallError as error:
            reason = str(error)
            if reason not in self._logged_reasons:
                self._logged_reasons.add(reason)
                hint = f". {error.hint}" if error.hint else ""
                log.warning("Source %s: %s%s", self.name, reason, hint)
            if error.about_question and self.source.is_remote and self.source.cached:
                self._count_refusal()
        return [Failure(reason)] * len(questions)

    def _count_refusal(self) -> None:
        """Open the circuit if the source refuses every question, which its settings must cause.

        Refusals return faster than answers, so the threshold includes the calls in flight.
        """
        self._refusal_count += 1
        threshold = self.source.settings.break_after + self.source.settings.concurrency
        if self._has_answered or self._refusal_count < threshold:
            return
        # A resume begins with the questions that were refused, so earlier answers count too.
        if self._cache.get_answers([self.get_cache_key(_HAS_ANSWERED_MARKER)]):
            self._has_answered = True
        else:
            self._retry_executor.open_circuit()

    async def _call_within_budget(self, questions: Sequence[object]) -> Sequence[Answer]:
        estimates = [self.source.estimate(question, at_most=True) for question in questions]
        max_usage = sum(filter(None, estimates), Usage()) if any(estimates) else None
        async with self._budget.reserve(max_usage) if max_usage else nullcontext():
            usage = max_usage  # A canceled call may have been billed in full.
            self._update_active_calls(+1)
            try:
                answers = await self._call_source(questions)
                if reported_usage := [answer.usage for answer in answers if answer.usage]:
                    usage = sum(reported_usage, Usage())
                return answers
            except CallError as error:
                usage = error.usage or (max_usage and Usage(max_usage.requests))
                raise
            finally:
                self._update_active_calls(-1)
                if usage:
                    self._record_usage(usage)

    async def _call_source(self, questions: Sequence[object]) -> Sequence[Answer]:
        self.metrics["calls"] += 1
        self.metrics["questions"] += len(questions)
        try:
            answers = await self.source.answer(questions)
        except CallError, TimeoutError:
            raise
        except Exception as error:  # A bug in one source must not abort the whole run.
            log.debug("Source %s raised an exception", self.name, exc_info=True)
            raise CallError(f"unexpected {type(error).__name__}", about_question=True) from error
        if len(answers) != len(questions):
            raise CallError("not one answer for each question", transient=False)
        return answers

    def _update_active_calls(self, delta: int) -> None:
        """Accumulate the wall-clock time during which at least one call is active."""
        now = time.monotonic()
        if self._active_call_count:
            self.metrics["seconds"] += now - self._last_update_time
        self._last_update_time = now
        self._active_call_count += delta

    def _record_usage(self, usage: Usage) -> None:
        self._budget.spent += usage
        for metric, amount in msgspec.structs.asdict(usage).items():
            self.metrics[metric] += amount
