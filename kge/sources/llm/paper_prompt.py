"""The paper's one-shot prompt: one request per English name and target language."""

from pathlib import Path

from kge.io.resources import find_prompt_file
from kge.languages.codes import LANGUAGES, get_base_code
from kge.languages.variants import convert_to_variant
from kge.settings import Settings, read_toml
from kge.sources.llm.chat import ChatRequest
from kge.sources.llm.term_parsing import check_for_error_message, parse_term
from kge.sources.markers import InvalidTermError
from kge.sources.sentences import get_entity_context, iter_english_names
from kge.sources.templates import fill_template, read_template
from kge.terms import Answer, Entity, Field, Record, Request, Vote

_EXPECTED_OUTPUT_TOKENS = 10
_OPENING_QUOTES, _CLOSING_QUOTES = '"“„«*', '"”“»*'  # Asterisks are Markdown emphasis.


class PromptExample(Settings):
    """A table of `llm_examples.toml`."""

    classes: frozenset[str] = frozenset()
    description: str
    labels: dict[str, str]


class PaperQuestion(Record, frozen=True):
    chat: ChatRequest
    language: str
    field: Field
    name: str  # The English name.


class PaperPrompt:
    def __init__(self, prompts_directory: Path | None) -> None:
        self._prompt_template = read_template(
            "llm_paper.txt", prompts_directory, ("language", "example", "task")
        )
        self._entry_template = read_template(
            "llm_paper_entry.txt", prompts_directory, ("name", "description", "language")
        )
        examples_file = find_prompt_file("llm_examples.toml", prompts_directory)
        self._examples_by_id = {
            entity_id: PromptExample.parse(table, str(examples_file), (entity_id,))
            for entity_id, table in read_toml(examples_file).items()
        }

    def build_questions(self, request: Request) -> list[PaperQuestion]:
        (gap,) = request.gaps
        example = self._format_example(request.entity, gap.language)
        description = get_entity_context(request, "en") or ""
        questions = []
        for field, name in iter_english_names(request):
            prompt = fill_template(
                self._prompt_template,
                language=LANGUAGES[gap.language].name,
                example=example,
                task=self._format_entry(name, description, gap.language),
            )
            chat = ChatRequest(
                messages=({"role": "user", "content": prompt},),
                response_schema=None,
                expected_output_tokens=_EXPECTED_OUTPUT_TOKENS,
            )
            questions.append(PaperQuestion(chat, gap.language, field, name))
        return questions

    def _format_entry(self, name: str, description: str, language: str) -> str:
        return fill_template(
            self._entry_template,
            name=name,
            description=description,
            language=LANGUAGES[language].name,
        )

    def _format_example(self, entity: Entity, language: str) -> str:
        """Return a solved example, preferably of the entity's class, or "" if none is usable."""
        base_code = get_base_code(language)
        usable_examples = [
            example
            for example_id, example in self._examples_by_id.items()
            if example_id != entity.id
            and example.labels.keys() >= {"en", base_code}
            and example.labels["en"] not in entity.labels.values()
        ]
        examples = [
            example for example in usable_examples if example.classes.intersection(entity.classes)
        ] or [example for example in usable_examples if not example.classes]
        if not examples:
            return ""
        entry = self._format_entry(examples[0].labels["en"], examples[0].description, language)
        return f"{entry} {convert_to_variant(examples[0].labels[base_code], language)}\n\n"

    def parse_answer(self, question: PaperQuestion, text: str) -> Answer:
        check_for_error_message(text, (question.name,))
        text = text.removeprefix(f"{LANGUAGES[question.language].name} name:").strip()
        is_quoted = len(text) > 2 and text[0] in _OPENING_QUOTES and text[-1] in _CLOSING_QUOTES
        if is_quoted and text[0] not in question.name:
            text = text.strip(_OPENING_QUOTES + _CLOSING_QUOTES)
        try:
            term = parse_term(text, (question.name,))
        except InvalidTermError as error:
            return Answer(rejected=(str(error),))
        if term is None:
            return Answer()
        vote = Vote(question.language, question.field, term, "en", evidence={"name": question.name})
        return Answer((vote,))
