"""Text embeddings with CTranslate2, from a sentence-transformers model or a plain encoder."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import batched, chain, groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kge.errors import SourceUnavailableError
from kge.models import hub
from kge.models.batching import BatchLimit
from kge.models.devices import DeviceConfig, ModelSettings
from kge.models.encoder_conversion import HEAD_FILE, TOKENIZER_FILE, convert_encoder

Vectors = NDArray[np.float32]
_TokenIds = tuple[int, ...]

LABSE = "sentence-transformers/LaBSE"
DISTILUSE = "sentence-transformers/distiluse-base-multilingual-cased-v2"  # Twice as fast.
_MAX_TOKENS_PER_WINDOW = 128


class EncoderSettings(ModelSettings):
    model: str = LABSE


class TokenEmbeddings(NamedTuple):
    offsets: NDArray[np.int64]  # The start and end of each token in the text.
    vectors: Vectors  # The contextual unit vector of each token.


class Encoder:
    def __init__(self, settings: EncoderSettings, max_layer_count: int | None = None) -> None:
        """Download and convert the model if needed. Call `load` before embedding.

        `max_layer_count` truncates the model: CTranslate2 returns only the last layer's states.
        """
        self._device_config = DeviceConfig(settings)
        self._batch_limit = BatchLimit(self._device_config.batch_size)
        original_directory = hub.fetch_model(settings.model)
        device, precision = self._device_config.device, self._device_config.precision
        conversion_key = f"{precision}-{max_layer_count}-layers" if max_layer_count else precision
        self._directory = hub.get_converted_model(
            original_directory,
            conversion_key,
            lambda source, target, _: convert_encoder(source, target, precision, max_layer_count),
        )
        if not (self._directory / HEAD_FILE).is_file():
            raise SourceUnavailableError(
                f"The CTranslate2 model {settings.model} has no pooling configuration. Set `model` "
                "to the original Transformers model, which kge converts."
            )
        self.fingerprint = (
            f"{hub.get_model_fingerprint(original_directory)} {device} {conversion_key}"
        )

    def load(self) -> None:
        import ctranslate2
        import tokenizers

        self._tokenizer = tokenizers.Tokenizer.from_file(str(self._directory / TOKENIZER_FILE))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS_PER_WINDOW)
        with np.load(self._directory / HEAD_FILE) as head:
            self._head = dict(head)
        with self._device_config.translate_load_errors():
            self._model = ctranslate2.Encoder(
                str(self._directory), **self._device_config.get_model_options()
            )
            if self._device_config.gpu_count:
                self.embed_texts(["warm-up"])  # CUDA's libraries are loaded on first use.

    def embed_texts(self, texts: Sequence[str]) -> Vectors:
        """Return a unit vector for each text. Duplicate texts are embedded once."""
        inputs = [tuple(encoding.ids) for encoding in self._tokenizer.encode_batch(list(texts))]
        vectors_by_input = self._run_model(inputs, self._pool_states)
        vectors = np.array([vectors_by_input[token_ids] for token_ids in inputs])
        # CTranslate2's `pooler_output` comes from a different layer, so it cannot replace this.
        if "weight" in self._head:
            vectors = vectors @ self._head["weight"].T + self._head["bias"]
            vectors = np.tanh(vectors) if self._head["tanh"] else vectors
        return normalize_vectors(vectors)

    def embed_tokens(self, texts: Sequence[str]) -> list[TokenEmbeddings]:
        """Return the token embeddings of each text. A long text is split into windows."""
        windows_per_text = [
            [encoding, *encoding.overflowing]
            for encoding in self._tokenizer.encode_batch(list(texts))
        ]
        inputs = (tuple(window.ids) for window in chain.from_iterable(windows_per_text))
        vectors_by_input = self._run_model(inputs, normalize_vectors)
        embeddings = []
        for windows in windows_per_text:
            is_text = np.concatenate([window.special_tokens_mask for window in windows]) == 0
            offsets = np.concatenate([window.offsets for window in windows])
            vectors = np.concatenate([vectors_by_input[tuple(window.ids)] for window in windows])
            embeddings.append(TokenEmbeddings(offsets[is_text], vectors[is_text]))
        return embeddings

    def _run_model(
        self, inputs: Iterable[_TokenIds], postprocess: Callable[[Vectors], Vectors]
    ) -> dict[_TokenIds, Vectors]:
        """Return the postprocessed hidden states of the last layer for each distinct input."""
        distinct_inputs = sorted(dict.fromkeys(inputs), key=len)
        # Inputs of equal length need no padding, so a vector does not depend on its batch.
        batches = [
            batch
            for _, equal_length_inputs in groupby(distinct_inputs, len)
            for batch in batched(equal_length_inputs, self._batch_limit.size)
        ]
        run_batch = partial(self._run_batch, postprocess)
        with ThreadPoolExecutor(self._device_config.replica_count) as executor:
            outputs_per_batch = executor.map(
                lambda batch: self._batch_limit.run_in_batches(run_batch, batch, len(batch[0])),
                batches,
            )
            return dict(zip(distinct_inputs, chain.from_iterable(outputs_per_batch), strict=True))

    def _run_batch(
        self, postprocess: Callable[[Vectors], Vectors], batch: Sequence[_TokenIds]
    ) -> Vectors:
        import ctranslate2

        states = self._model.forward_batch(list(map(list, batch))).last_hidden_state
        cpu_states = states.to_device(ctranslate2.Device.cpu) if states.device == "cuda" else states
        return postprocess(np.array(cpu_states, dtype=np.float32))

    def _pool_states(self, states: Vectors) -> Vectors:
        # Without the copy, the view would keep the states of all tokens in memory.
        return states[:, 0].copy() if self._head["first_token"] else np.asarray(states.mean(axis=1))


def normalize_vectors(vectors: Vectors) -> Vectors:
    """Scale each vector to unit length. A zero vector stays zero."""
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(norms, np.finfo(np.float32).tiny))
