"""A chat completion client built on the `openai` package, and the `llm` source's settings."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, urlsplit

import msgspec
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator

from kge.errors import CallError
from kge.io import credentials, http
from kge.io.http_errors import StatusError, read_error_body
from kge.sources.base import SourceSettings
from kge.sources.budget import PricedSourceSettings
from kge.terms import Record, Usage

# The `openai` client adds headers from OPENAI_* variables, which must not reach other servers.
_ALLOWED_HEADERS = frozenset(
    {
        "accept",
        "connection",
        "content-length",
        "content-type",
        "host",
        "user-agent",
        "x-stainless-raw-response",  # The client reads this back to decide whether to stream.
    }
)
# The tokens that a chat template adds around the messages.
_CHAT_TEMPLATE_TOKEN_COUNT = 16


class LlmSettings(PricedSourceSettings):
    base_url: http.Url = "http://127.0.0.1:8000/v1"
    model: str
    # The environment variable that holds this server's API key. No other key is ever sent.
    api_key_env: str | None = Field(None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    temperature: NonNegativeFloat | Literal["default"] = 0.0
    max_tokens: PositiveInt | None = None
    extra_body: dict[str, Any] = Field(default_factory=dict)
    input_price: NonNegativeFloat | None = None  # Per million tokens.
    output_price: NonNegativeFloat | None = None  # Per million tokens.
    concurrency: PositiveInt = 16
    timeout: PositiveFloat | None = 180
    prompt: Literal["entity", "paper"] = "entity"
    context_names: PositiveInt = 4  # The maximum number of labels in an "entity" prompt.
    # The tables of the `glossary` sources, whose terms are added to an "entity" prompt.
    glossaries: tuple[dict[str, Any], ...] = Field((), exclude=True)

    operational = SourceSettings.operational | {"api_key_env", "input_price", "output_price"}

    @classmethod
    def get_inherited_values(
        cls, name: str, tables_by_source: Mapping[str, Mapping[str, Any]]
    ) -> dict[str, Any]:
        tables = tables_by_source.values()
        return {"glossaries": [table for table in tables if table["type"] == "glossary"]}

    @field_validator("extra_body", mode="before")
    @classmethod
    def _parse_extra_body(cls, value: Any) -> Any:
        """Expand references to secrets. `false` discards the table that a preset defines."""
        return {} if value is False else credentials.expand_references(value)

    def find_missing_prices(self) -> list[str]:
        return [key for key in ("input_price", "output_price") if getattr(self, key) is None]

    def compute_usage(self, input_tokens: int, output_tokens: int) -> Usage:
        cost = input_tokens * (self.input_price or 0) + output_tokens * (self.output_price or 0)
        return Usage(1, input_tokens, output_tokens, cost / 1e6)


class ChatRequest(Record, frozen=True):
    """The prompt of one completion. Its JSON is part of a cache key."""

    messages: tuple[dict[str, str], ...]
    response_schema: dict[str, Any] | None = msgspec.field(name="schema")
    expected_output_tokens: int = msgspec.field(name="expected_tokens")

    def estimate_input_tokens(self, bytes_per_token: float = 3.3) -> int:
        byte_count = sum(len(message["content"].encode()) for message in self.messages)
        return round(byte_count / bytes_per_token) + _CHAT_TEMPLATE_TOKEN_COUNT


class ChatResponse(Record, frozen=True):
    text: str
    is_truncated: bool
    is_refusal: bool
    has_reasoning: bool
    usage: Usage


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None
    reasoning: Any = None  # Ollama and vLLM.
    reasoning_content: Any = None  # llama.cpp.


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _TokenCounts(msgspec.Struct):
    prompt_tokens: int
    completion_tokens: int


class _Completion(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    usage: _TokenCounts | None = None


class _Model(msgspec.Struct):
    id: str


class _ModelList(msgspec.Struct):
    data: list[_Model]


class ChatClient:
    def __init__(self, settings: LlmSettings) -> None:
        import openai

        self._settings = settings
        self._api_key = http.read_api_key(settings.api_key_env) if settings.api_key_env else None
        http_client = openai.DefaultAsyncHttpxClient(
            follow_redirects=False,
            event_hooks={"request": [self._replace_headers], "response": [self._check_response]},
        )
        # `SourceRunner` handles retries and timeouts.
        self._client = openai.AsyncOpenAI(
            base_url=credentials.strip_query(settings.base_url),
            default_query=dict(parse_qsl(urlsplit(settings.base_url).query)),
            api_key="unused",
            max_retries=0,
            timeout=None,
            http_client=http_client,
        )

    async def _replace_headers(self, request: Any) -> None:
        for name in set(request.headers) - _ALLOWED_HEADERS:
            del request.headers[name]
        request.headers["Accept-Encoding"] = "identity"
        if self._api_key:
            request.headers["Authorization"] = f"Bearer {self._api_key}"

    async def _check_response(self, response: Any) -> None:
        """Raise `CallError` for an unusable response, before the client reads all of its body."""
        # Compression was not requested, and a chunk is decompressed before its size is checked.
        is_compressed = response.headers.get("Content-Encoding", "identity") != "identity"
        if response.status_code != 200:
            secrets = [self._api_key or "", *credentials.find_secrets(self._settings.identity())]
            body = "" if is_compressed else await read_error_body(response.aiter_bytes(), secrets)
            raise StatusError(response.status_code, response.headers, body)
        if is_compressed:
            raise CallError("compressed reply", transient=False)

    async def close(self) -> None:
        await self._client.close()

    async def list_models(self) -> list[str]:
        body = await _fetch_body(self._client.models.with_streaming_response.list())
        return [model.id for model in http.decode_response(body, _ModelList).data]

    async def complete_chat(
        self, chat: ChatRequest, max_tokens: int, *, disable_reasoning: bool = False
    ) -> ChatResponse:
        settings = self._settings
        options: dict[str, Any] = {"messages": chat.messages, "extra_body": settings.extra_body}
        if settings.temperature != "default":
            options["temperature"] = settings.temperature
        if disable_reasoning:
            options["reasoning_effort"] = "none"
        if chat.response_schema:
            options["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "terms", "strict": True, "schema": chat.response_schema},
            }
        request = self._client.chat.completions.with_streaming_response.create(
            model=settings.model, max_completion_tokens=max_tokens, **options
        )
        completion = http.decode_response(await _fetch_body(request), _Completion)
        choice = completion.choices[0]
        message, content = choice.message, choice.message.content or ""
        # A reasoning model's answer follows its <think> block.
        text = content.rpartition("</think>")[2].strip()
        # Some servers report no usage, so it is estimated from the length.
        counts = completion.usage or _TokenCounts(
            chat.estimate_input_tokens(), len(text.encode()) // 3
        )
        return ChatResponse(
            text,
            is_truncated=choice.finish_reason == "length",
            is_refusal=bool(message.refusal) or choice.finish_reason == "content_filter",
            has_reasoning=any((message.reasoning, message.reasoning_content, "<think>" in content)),
            usage=settings.compute_usage(counts.prompt_tokens, counts.completion_tokens),
        )


async def _fetch_body(request: AbstractAsyncContextManager[Any]) -> bytes:
    """Send a streaming `request`, and return its body or raise `CallError`.

    The client's exceptions are not chained, because their messages may quote the API key.
    """
    import openai

    try:
        async with request as response:
            return await _read_body(response)
    except openai.APIConnectionError as error:
        if isinstance(error.__cause__, CallError):  # Raised by `_check_response`.
            raise error.__cause__ from None
        # Matched by name, because the class belongs to an HTTP library that only `openai` imports.
        if type(error.__cause__).__name__ == "ConnectError":
            raise CallError(http.UNREACHABLE_REASON, service_unavailable=True) from None
        raise CallError("broken connection") from None


async def _read_body(response: Any) -> bytes:
    try:
        return await http.read_bounded_body(response.iter_bytes())
    except CallError:
        raise
    except Exception:  # noqa: BLE001  # `openai` does not wrap errors raised while streaming.
        raise CallError("broken connection") from None
