"""The `llm` source, which proposes terms with a language model."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from kge.errors import CallError, SourceUnavailableError
from kge.io.credentials import strip_query
from kge.sources.base import PROBE_TIMEOUT_SECONDS, TRUNCATED_REASON, Context, Source
from kge.sources.glossary import GlossarySettings
from kge.sources.llm.chat import ChatClient, ChatRequest, ChatResponse, LlmSettings
from kge.sources.llm.entity_prompt import EntityPrompt, EntityQuestion
from kge.sources.llm.paper_prompt import PaperPrompt, PaperQuestion
from kge.terms import Answer, Request, Usage

LlmQuestion = EntityQuestion | PaperQuestion

_TRUNCATED_HINT = (
    "Raise `max_tokens`. A reasoning model needs several thousand, "
    'or extra_body.reasoning_effort = "none".'
)


class LlmSource(Source[LlmSettings, LlmQuestion]):
    family = "llm"
    settings_type = LlmSettings
    needs_classes = True
    needs_statements = True
    is_remote = True

    def __init__(self, settings: LlmSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._is_reasoning_disabled = False
        self.multilingual = settings.prompt == "entity"
        terminologies = [GlossarySettings(**table).load_glossary() for table in settings.glossaries]
        # Typed as Any because each prompt class parses only its own question type.
        self._prompt: Any = (
            EntityPrompt(context.prompts, settings.context_names, terminologies)
            if self.multilingual
            else PaperPrompt(context.prompts)
        )

    async def start(self) -> None:
        self._client = ChatClient(self.settings)
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._probe_server(), PROBE_TIMEOUT_SECONDS)
        except SourceUnavailableError:
            await self._client.close()
            raise

    async def _probe_server(self) -> None:
        """Raise `SourceUnavailableError` if the server is unreachable or lacks the model."""
        settings, model_names = self.settings, []
        url = strip_query(settings.base_url)
        try:
            model_names = await self._client.list_models()
            # Some servers accept any model name, so only a failed completion proves it wrong.
            if model_names and settings.model not in model_names:
                await self._client.complete_chat(
                    ChatRequest(
                        ({"role": "user", "content": "Hi"},),
                        response_schema=None,
                        expected_output_tokens=1,
                    ),
                    max_tokens=1,
                )
        except CallError as error:
            if model_names and error.status_code == 404:
                raise SourceUnavailableError(
                    f"{url} does not serve the model {settings.model}. "
                    f"Set `model` to one of: {', '.join(model_names[:10])}."
                ) from error
            if error.service_unavailable:
                raise SourceUnavailableError(
                    f"{url}: {error}. Start the server, or check `base_url` and `api_key_env`."
                ) from error

    async def close(self) -> None:
        await self._client.close()

    def questions(self, request: Request) -> list[LlmQuestion]:
        return list(self._prompt.build_questions(request))

    def estimate(self, question: LlmQuestion, *, at_most: bool = False) -> Usage:
        chat = question.chat
        if at_most:  # No tokenizer produces more than one token per byte.
            return self.settings.compute_usage(
                chat.estimate_input_tokens(bytes_per_token=1), self._get_max_tokens(chat)
            )
        return self.settings.compute_usage(
            chat.estimate_input_tokens(), chat.expected_output_tokens
        )

    def _get_max_tokens(self, chat: ChatRequest) -> int:
        return self.settings.max_tokens or 4 * chat.expected_output_tokens + 24

    async def answer(self, questions: Sequence[LlmQuestion]) -> list[Answer]:
        (question,) = questions
        disable_reasoning = self._is_reasoning_disabled
        response = await self._client.complete_chat(
            question.chat, self._get_max_tokens(question.chat), disable_reasoning=disable_reasoning
        )
        try:
            if response.is_truncated and not disable_reasoning:
                self._retry_without_reasoning(response)
            return [replace(self._parse_response(question, response), usage=response.usage)]
        except CallError as error:
            error.usage = response.usage  # A response without an answer is billed too.
            raise

    def _retry_without_reasoning(self, response: ChatResponse) -> None:
        """Raise a transient `CallError` if reasoning that nobody asked for used up the tokens.

        Ollama enables reasoning by default, and ignores `chat_template_kwargs`.
        """
        is_requested = self.settings.max_tokens or "reasoning_effort" in self.settings.extra_body
        if response.has_reasoning and not is_requested:
            self._is_reasoning_disabled = True
            raise CallError(TRUNCATED_REASON, hint=_TRUNCATED_HINT)

    def _parse_response(self, question: LlmQuestion, response: ChatResponse) -> Answer:
        if response.is_refusal:  # The model declined this question, and would do so again.
            return Answer(rejected=("refusal",))
        if response.is_truncated:
            raise CallError(TRUNCATED_REASON, about_question=True, hint=_TRUNCATED_HINT)
        if not response.text:
            raise CallError("empty reply", about_question=True)
        answer: Answer = self._prompt.parse_answer(question, response.text)
        return answer
