"""Conversion between text and a translation model's tokens, without importing Transformers.

The tokenizers add no special tokens, because old NLLB tokenizer files misplace the language token.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import msgspec

from kge.errors import SourceUnavailableError

UNKNOWN_TOKEN = "<unk>"
END_TOKEN = "</s>"

Tokenizer = Callable[[list[str]], list[list[str]]]  # Converts a batch of texts.


def load_tokenizer(directory: Path) -> Tokenizer:
    """Load `tokenizer.json` from `directory`, or else its SentencePiece model."""
    if (json_file := directory / "tokenizer.json").is_file():
        import tokenizers

        tokenizer = tokenizers.Tokenizer.from_file(str(json_file))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # Treat "</s>" in a name as ordinary text.
        get_token = cache(lambda token_id: tokenizer.id_to_token(token_id) or UNKNOWN_TOKEN)
        return lambda texts: [
            list(map(get_token, encoding.ids))
            for encoding in tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        ]
    if model_file := min(directory.glob("*.model"), default=None):
        import sentencepiece

        processor = sentencepiece.SentencePieceProcessor(model_file=str(model_file))
        return lambda texts: processor.encode(texts, out_type=str, num_threads=1)
    raise SourceUnavailableError(
        f"{directory} has no tokenizer.json or SentencePiece model. "
        "Set the source's `tokenizer` to the Hub ID or directory of the original model."
    )


def read_vocabulary(directory: Path) -> frozenset[str]:
    """Return the tokens of the CTranslate2 translation model in `directory`."""
    file = min(directory.glob("shared_vocabulary.*"), default=None)
    if file is None:
        raise SourceUnavailableError(
            f"{directory} is not an NLLB, MADLAD-400 or T5 translation model: "
            "it has no shared_vocabulary file."
        )
    if file.suffix == ".json":
        return msgspec.json.decode(file.read_bytes(), type=frozenset[str])
    return frozenset(file.read_text(encoding="utf-8").split("\n"))


def decode_tokens(tokens: list[str]) -> str:
    """Return the text of SentencePiece `tokens`. An unknown token becomes U+FFFD."""
    text = "".join(tokens).removesuffix(END_TOKEN)
    if "<" not in text:  # Fast path: there is no special token.
        return text.replace("▁", " ").strip()
    utf8 = bytearray()
    for token in tokens:
        if len(token) == 6 and token.startswith("<0x"):  # MADLAD-400's byte fallback, as "<0xE2>".
            utf8.append(int(token[3:5], 16))
        elif token != END_TOKEN:
            utf8 += ("\ufffd" if token == UNKNOWN_TOKEN else token.replace("▁", " ")).encode()
    return utf8.decode(errors="replace").strip()
