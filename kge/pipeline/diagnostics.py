"""Health checks for `kge doctor`: one uncached test question per configured source."""

import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from kge.concurrency import run_in_thread
from kge.config.schema import Config
from kge.errors import CallError, KgeError
from kge.graph.masking import build_request
from kge.io.retry import RetryExecutor
from kge.sources.base import Context, Source
from kge.sources.registry import load_source_class
from kge.terms import FIELDS, Answer, Entity, Gap, Term

_DEFAULT_LANGUAGES = ("de", "fr")
_TEST_ENTITY = Entity(
    "Q1726",
    labels={"en": "Munich", "fr": "Munich", "es": "Múnich", "de": "München"},
    descriptions={"en": "capital of Bavaria, Germany", "de": "Hauptstadt von Bayern"},
    sitelinks={"dewiki": "München"},
)


class Diagnosis(Struct, frozen=True):
    """The result of checking one source.

    Attributes:
        source: The name of the source in the configuration.
        ok: Whether the source started and passed its checks.
        detail: The source's answer or, if `ok` is False, the error and how to fix it.
    """

    source: str
    ok: bool
    detail: str


async def diagnose_sources(config: Config) -> list[Diagnosis]:
    return [await _diagnose_source(name, config) for name in config.sources]


async def _diagnose_source(name: str, config: Config) -> Diagnosis:
    try:
        return Diagnosis(name, ok=True, detail=await _test_source(name, config))
    except CallError as error:
        detail = f"{error}. {error.hint or 'Check its address, or try again later.'}"
    except KgeError as error:
        detail = str(error)
    except Exception as error:  # noqa: BLE001  # A plug-in may raise any exception.
        detail = f"unexpected {error!r}"
    return Diagnosis(name, ok=False, detail=detail)


async def _test_source(name: str, config: Config) -> str:
    settings, context = config.sources[name], Context(config.prompts, config.contact)
    source = await run_in_thread(load_source_class(settings.type), settings, context)
    languages = list(filter(source.serves, config.to or _DEFAULT_LANGUAGES))
    if not languages:
        return "available, but supports none of the target languages"
    async with AsyncExitStack() as exit_stack:
        await source.start()
        exit_stack.push_async_callback(source.close)
        start_time = time.monotonic()
        answers = await _send_test_question(source, languages[0])
        elapsed_seconds = time.monotonic() - start_time
        self_test_result = await source.run_self_test(name, languages)
    detail = f"Munich in {languages[0]}: {_format_answers(answers)} ({elapsed_seconds:.1f} s)"
    return f"{detail}. {self_test_result}" if self_test_result else detail


async def _send_test_question(source: Source[Any, Any], language: str) -> Sequence[Answer]:
    """Return the answer to the first question about the test entity, retrying only once."""
    request = build_request(_TEST_ENTITY, (Gap(language, FIELDS),), {})
    if source.is_judge:
        descriptions = (Term(language, "description", text) for text in ("Stadt", "Großstadt"))
        request = replace(request, candidates=(Term(language, "label", "München"), *descriptions))
    questions = source.questions(request)[:1]
    retry_executor = RetryExecutor(source.settings.model_copy(update={"attempts": 2, "backoff": 0}))
    if not questions:
        return []
    return await retry_executor.call_with_retries(lambda: source.answer(questions))


def _format_answers(answers: Sequence[Answer]) -> str:
    values = [vote.value for answer in answers for vote in answer.votes]
    values += [f"{score.value}: {score.score}" for answer in answers for score in answer.scores]
    return ", ".join(values[:3]) or "abstained"
