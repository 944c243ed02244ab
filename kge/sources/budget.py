"""Limits on the requests, tokens and money that a run spends on external services."""

import asyncio
from abc import abstractmethod
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Literal

from pydantic import (
    NonNegativeFloat,
    NonNegativeInt,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from kge.settings import Settings
from kge.sources.base import SourceSettings
from kge.terms import Usage


class BudgetSettings(Settings):
    """The `[budget]` table. Limits apply to a run directory, cumulatively across resumes.

    A limit of None keeps that of the resumed run, if any, whereas "unlimited" removes it.
    """

    requests: NonNegativeInt | Literal["unlimited"] | None = None
    tokens: NonNegativeInt | Literal["unlimited"] | None = None
    cost: NonNegativeFloat | Literal["unlimited"] | None = None

    @field_validator("*", mode="wrap")
    @classmethod
    def _validate_limit(cls, value: object, validate: ValidatorFunctionWrapHandler) -> object:
        """Replace pydantic's error for each member of the union by a single message."""
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(f'expected a count, amount or "unlimited", got {value!r}') from None

    def get_limits(self) -> dict[str, float]:
        """Return the finite limits, by the name of the `Usage` attribute that each applies to."""
        return {name: limit for name, limit in self if isinstance(limit, int | float)}


class PricedSourceSettings(SourceSettings):
    """The settings of a source whose cost is computed from configured prices."""

    @abstractmethod
    def find_missing_prices(self) -> list[str]:
        """Return the unset keys without which a cost limit cannot be enforced."""


class BudgetExceededError(Exception):
    """A call was not made because its maximum cost exceeds the remaining budget."""


class Budget:
    """Reserves the maximum cost of each call, so that concurrent calls cannot overspend."""

    def __init__(self, limits: BudgetSettings) -> None:
        self.spent = Usage()
        self.is_exhausted = False
        # Invoked before each call if any limit is set, so that `reserved` can be persisted.
        self.on_reserve: Callable[[], None] | None = None
        self._limits = limits.get_limits()
        self._reservations: list[Usage] = []
        self._reservation_released = asyncio.Event()

    @property
    def reserved(self) -> Usage:
        return sum(self._reservations, Usage())

    @asynccontextmanager
    async def reserve(self, max_usage: Usage) -> AsyncIterator[None]:
        """Reserve `max_usage` for the block, waiting for other reservations if necessary.

        Raises:
            BudgetExceededError: `max_usage` does not fit even with no other reservation.
        """
        while self.is_exhausted or not self._is_within_limits(
            self.spent + self.reserved + max_usage
        ):
            if self.is_exhausted or not self._reservations:
                self.is_exhausted = True
                raise BudgetExceededError
            self._reservation_released.clear()
            await self._reservation_released.wait()
        self._reservations.append(max_usage)
        try:
            if self.on_reserve and self._limits:
                self.on_reserve()
            yield
        finally:
            self._reservations.remove(max_usage)
            self._reservation_released.set()

    def _is_within_limits(self, usage: Usage) -> bool:
        return all(getattr(usage, name) <= limit for name, limit in self._limits.items())
