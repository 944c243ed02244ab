"""Timeouts, retries, rate limits and a circuit breaker for calls to models and services."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from aiolimiter import AsyncLimiter
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from tenacity import (
    AsyncRetrying,
    retry_if_exception,
    stop_after_attempt,
    wait_random_exponential,
)

from kge.errors import CallError
from kge.settings import Settings


class CallLimits(Settings):
    """Settings of a `RetryExecutor`, with defaults for a network service. Times are in seconds."""

    timeout: PositiveFloat | None = 60  # Per attempt.
    attempts: PositiveInt = 4
    backoff: NonNegativeFloat = 1  # Multiplier of the exponential delay between attempts.
    max_wait: PositiveFloat = 120  # Maximum delay between attempts.
    concurrency: PositiveInt = 4
    per_minute: PositiveFloat | None = None  # Maximum rate of attempts.
    break_after: PositiveInt = 8  # Consecutive failed calls that open the circuit breaker.
    break_for: PositiveFloat = 60  # How long the circuit breaker stays open.


class RetryExecutor:
    """Applies `CallLimits` to all calls to one model or service."""

    def __init__(self, limits: CallLimits) -> None:
        self._limits = limits
        self._semaphore = asyncio.Semaphore(limits.concurrency)
        self._rate_limiter = AsyncLimiter(1, 60 / limits.per_minute) if limits.per_minute else None
        self._consecutive_failure_count = 0
        # Both are `time.monotonic()` values.
        self._circuit_open_until = self._paused_until = 0.0

    async def call_with_retries[T](
        self, function: Callable[[], Awaitable[T]], *, retry_timeouts: bool = True
    ) -> T:
        """Return the result of `function`, or raise the `CallError` of its last attempt."""
        async with self._semaphore:
            if time.monotonic() < self._circuit_open_until:
                raise CallError("not asked after repeated failures", transient=False)
            retrying = AsyncRetrying(
                retry=retry_if_exception(self._can_retry),
                stop=stop_after_attempt(self._limits.attempts),
                wait=wait_random_exponential(self._limits.backoff, self._limits.max_wait),
                reraise=True,
            )
            try:
                result: T = await retrying(self._run_attempt, function, retry_timeouts)
            except CallError as error:
                self._consecutive_failure_count += not error.about_question
                if self._consecutive_failure_count >= self._limits.break_after:
                    self.open_circuit()
                raise
            self._consecutive_failure_count = 0
            return result

    def open_circuit(self) -> None:
        """Make all calls fail immediately for `break_for` seconds."""
        resume_time = time.monotonic() + self._limits.break_for
        self._circuit_open_until = max(self._circuit_open_until, resume_time)

    def _can_retry(self, error: BaseException) -> bool:
        return (
            isinstance(error, CallError)
            and error.transient
            and time.monotonic() >= self._circuit_open_until
        )

    async def _run_attempt[T](
        self, function: Callable[[], Awaitable[T]], retry_timeouts: bool
    ) -> T:
        while (delay_seconds := self._paused_until - time.monotonic()) > 0:
            await asyncio.sleep(delay_seconds)
        if self._rate_limiter:
            await self._rate_limiter.acquire()
        try:
            async with asyncio.timeout(self._limits.timeout):
                return await function()
        except TimeoutError:
            hint = "Raise `timeout`, or lower `concurrency`."
            raise CallError("timed out", transient=retry_timeouts, hint=hint) from None
        except CallError as error:
            if error.retry_after:
                self._apply_retry_after(error.retry_after)
            raise

    def _apply_retry_after(self, delay_seconds: float) -> None:
        """Pause all calls to the service, or open the circuit if the delay exceeds `max_wait`."""
        resume_time = time.monotonic() + delay_seconds
        if delay_seconds > self._limits.max_wait:
            self._circuit_open_until = max(self._circuit_open_until, resume_time)
        else:
            self._paused_until = max(self._paused_until, resume_time)
