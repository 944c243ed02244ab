"""Resolves a Hugging Face Hub ID or a path to a model directory that CTranslate2 can load."""

import hashlib
import logging
import shutil
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock

from kge.errors import SourceUnavailableError
from kge.io.files import open_atomic
from kge.io.resources import get_cache_directory

log = logging.getLogger(__name__)

# Configuration, tokenizer and vocabulary files.
_METADATA_PATTERNS = ("*.json", "*.model", "*.txt")
# In order of preference: a repository may hold several formats, and only one is needed.
_TRANSFORMERS_WEIGHT_PATTERNS = ("model*.safetensors", "pytorch_model*.bin")
_WEIGHT_PATTERNS = ("model.bin", *_TRANSFORMERS_WEIGHT_PATTERNS)
# Version 0.1 fingerprinted a file in the Hub's shared store by its modification time. A model that
# it fetched keeps that fingerprint, so that its runs resume and its cached answers apply.
_LEGACY_POINTER_SUFFIX = ".path"


def fetch_model(name: str, *, with_weights: bool = True, needs_converter: bool = False) -> Path:
    """Return the directory of the model `name`, a path or a Hub ID, downloading it if needed.

    With `needs_converter`, weights that `convert_transformers` cannot convert are not downloaded.
    """
    directory = Path(name).expanduser()
    if directory.is_dir():
        return directory
    if name.startswith(("/", ".", "~")):
        raise SourceUnavailableError(f"The model directory {name} does not exist.")
    # Written once a download is complete, so that later runs need no network.
    pointer_file = _get_models_directory() / f"{_hash_lines(name, str(with_weights))}.snapshot"
    legacy_pointer_file = pointer_file.with_suffix(_LEGACY_POINTER_SUFFIX)
    for path in (pointer_file, legacy_pointer_file):
        if path.is_file() and (directory := Path(path.read_text("utf-8"))).is_dir():
            return directory
    log.info("Fetching %s (once)", name)
    directory = _download_model(name, with_weights, needs_converter)
    legacy_pointer_file.unlink(missing_ok=True)
    # Several workers may finish the same download at once. The lock also creates the directory.
    with FileLock(pointer_file.with_suffix(".lock")), open_atomic(pointer_file) as file:
        file.write(str(directory))
    return directory


def _download_model(name: str, with_weights: bool, needs_converter: bool) -> Path:
    from huggingface_hub import snapshot_download

    try:
        directory = Path(snapshot_download(name, allow_patterns=list(_METADATA_PATTERNS)))
        is_converted = any(directory.glob("*vocabulary.*"))
        if needs_converter and not is_converted:
            _check_converter()
        weight_patterns = _WEIGHT_PATTERNS if is_converted else _TRANSFORMERS_WEIGHT_PATTERNS
        for pattern in weight_patterns if with_weights else ():
            snapshot_download(name, allow_patterns=[pattern, f"*_Dense/{pattern}"])
            if any(directory.glob(pattern)):
                break
    except SourceUnavailableError:
        raise
    except Exception as error:  # The Hub client's errors have no common base class.
        first_line = str(error).strip().partition("\n")[0]
        raise SourceUnavailableError(f"Cannot download the model {name}: {first_line}") from error
    return directory


def get_model_fingerprint(directory: Path) -> str:
    """Return a hash that changes with the model's files, without reading their content."""
    files = sorted(
        file
        for pattern in _METADATA_PATTERNS + _WEIGHT_PATTERNS
        for file in directory.glob(pattern)
    )
    is_legacy = any(
        pointer_file.read_text("utf-8") == str(directory)
        for pointer_file in _get_models_directory().glob(f"*{_LEGACY_POINTER_SUFFIX}")
    )
    return _hash_lines(*(f"{file.name} {_get_file_version(file, is_legacy)}" for file in files))


def _get_file_version(file: Path, is_legacy: bool) -> str:
    # In the Hub's cache a file links to `blobs/<content hash>`, which may link to a shared store.
    target = file.readlink() if file.is_symlink() and not is_legacy else file.resolve()
    if target.parent.name == "blobs":
        return target.name
    return f"{file.stat().st_size} {file.stat().st_mtime_ns}"


def _get_models_directory() -> Path:
    return get_cache_directory() / "models"


def _hash_lines(*lines: str) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:20]


def get_converted_model(
    directory: Path, conversion_key: str, convert: Callable[[Path, Path, str], None]
) -> Path:
    """Return the model in `directory` in CTranslate2's format, converting it once if needed.

    `conversion_key`, such as "int8", distinguishes the cached conversions of one model.
    `convert` is called with `directory`, the output directory and `conversion_key`.
    """
    if (directory / "model.bin").is_file():
        return directory
    if not any(file for pattern in _WEIGHT_PATTERNS for file in directory.glob(pattern)):
        raise SourceUnavailableError(f"{directory} contains no CTranslate2 or Transformers model.")
    output_directory = (
        _get_models_directory() / f"{get_model_fingerprint(directory)}-{conversion_key}"
    )
    with FileLock(output_directory.with_suffix(".lock")):
        if not output_directory.is_dir():
            log.info("Converting the model for CTranslate2 (once)")
            partial_directory = output_directory.with_suffix(".partial")
            shutil.rmtree(partial_directory, ignore_errors=True)
            try:
                convert(directory, partial_directory, conversion_key)
            except (OSError, ValueError, RuntimeError) as error:
                raise SourceUnavailableError(f"Cannot convert {directory}: {error}") from error
            partial_directory.rename(output_directory)
    return output_directory


def _check_converter() -> None:
    if not all(map(find_spec, ("torch", "transformers"))):
        raise SourceUnavailableError(
            "Converting this Transformers model requires the `convert` extra. Run "
            "pip install 'kge[convert]', or set `model` to a CTranslate2 model."
        )


def convert_transformers(directory: Path, output_directory: Path, precision: str) -> None:
    """Convert a Transformers model to CTranslate2."""
    _check_converter()
    import transformers
    from ctranslate2.converters import TransformersConverter

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    TransformersConverter(str(directory)).convert(str(output_directory), quantization=precision)
