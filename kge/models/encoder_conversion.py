"""Conversion of a BERT-style checkpoint to CTranslate2 with NumPy, so that it needs no torch."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Stores the model's head: the pooling mode and Dense layer, which CTranslate2 does not run.
HEAD_FILE = "head.npz"
TOKENIZER_FILE = "tokenizer.json"

_Tensors = dict[str, NDArray[np.float32]]


class _Layout(NamedTuple):
    """The keys of an architecture's configuration, and the names of the modules in a layer."""

    layer_count_key: str
    head_count_key: str
    activation_key: str
    layer_prefix: str
    attention_inputs: tuple[str, str, str]  # Query, key and value.
    attention_output: str
    attention_norm: str
    feed_forward: tuple[str, str]
    feed_forward_norm: str
    skips_padding_positions: bool = False  # Whether positions start after the padding token's ID.


_BERT = _Layout(
    "num_hidden_layers",
    "num_attention_heads",
    "hidden_act",
    "encoder.layer",
    ("attention.self.query", "attention.self.key", "attention.self.value"),
    "attention.output.dense",
    "attention.output.LayerNorm",
    ("intermediate.dense", "output.dense"),
    "output.LayerNorm",
)
_LAYOUTS_BY_MODEL_TYPE = {
    "bert": _BERT,
    "distilbert": _Layout(
        "n_layers",
        "n_heads",
        "activation",
        "transformer.layer",
        ("attention.q_lin", "attention.k_lin", "attention.v_lin"),
        "attention.out_lin",
        "sa_layer_norm",
        ("ffn.lin1", "ffn.lin2"),
        "output_layer_norm",
    ),
    **dict.fromkeys(
        ("camembert", "roberta", "xlm-roberta"), _BERT._replace(skips_padding_positions=True)
    ),
}
_ACTIVATION_NAMES = {"gelu": "GELU", "gelu_new": "GELUTanh", "relu": "RELU"}


def convert_encoder(
    directory: Path, output_directory: Path, precision: str, max_layer_count: int | None
) -> None:
    """Convert the model in `directory`, and save it with its tokenizer and head.

    Raises:
        ValueError: The architecture, pooling or checkpoint is not supported.
        ImportError: The checkpoint is a pickle, which only torch reads.
    """
    head = _read_head(directory)
    config = json.loads((directory / "config.json").read_bytes())
    try:
        spec = _build_spec(config, _read_tensors(directory), max_layer_count)
    except KeyError as error:
        raise ValueError(f"the checkpoint or its config.json lacks {error}.") from error
    spec.validate()
    spec.optimize(quantization=precision)
    output_directory.mkdir(parents=True)
    spec.save(str(output_directory))
    _load_tokenizer(directory).save(str(output_directory / TOKENIZER_FILE))
    np.savez(output_directory / HEAD_FILE, **head)


def _build_spec(config: dict[str, Any], tensors: _Tensors, max_layer_count: int | None) -> Any:
    from ctranslate2.specs import Activation, TransformerEncoderModelSpec, TransformerEncoderSpec

    layout = _LAYOUTS_BY_MODEL_TYPE.get(config["model_type"])
    if not layout or config.get("position_embedding_type", "absolute") != "absolute":
        raise ValueError(
            f"kge supports {', '.join(_LAYOUTS_BY_MODEL_TYPE)} with absolute positions, but the "
            f"model_type is {config['model_type']!r}."
        )

    def set_linear(module: Any, *names: str) -> None:
        module.weight = np.concatenate([tensors[f"{name}.weight"] for name in names])
        module.bias = np.concatenate([tensors[f"{name}.bias"] for name in names])

    def set_norm(module: Any, name: str) -> None:
        module.gamma, module.beta = tensors[f"{name}.weight"], tensors[f"{name}.bias"]

    layer_count = config[layout.layer_count_key]
    encoder = TransformerEncoderSpec(
        min(layer_count, max_layer_count or layer_count),
        config[layout.head_count_key],
        pre_norm=False,
        activation=Activation[_ACTIVATION_NAMES[config[layout.activation_key]]],
        layernorm_embedding=True,
    )
    encoder.scale_embeddings = False
    encoder.embeddings[0].weight = word_vectors = tensors["embeddings.word_embeddings.weight"]
    first_position = config["pad_token_id"] + 1 if layout.skips_padding_positions else 0
    positions = tensors["embeddings.position_embeddings.weight"][first_position:]
    # Every token has the first token type, so that vector is added to each position's.
    token_types = tensors.get("embeddings.token_type_embeddings.weight")
    encoder.position_encodings.encodings = positions + (
        0 if token_types is None else token_types[0]
    )
    set_norm(encoder.layernorm_embedding, "embeddings.LayerNorm")
    for index, layer in enumerate(encoder.layer):
        prefix, attention = f"{layout.layer_prefix}.{index}.", layer.self_attention
        set_linear(attention.linear[0], *(prefix + name for name in layout.attention_inputs))
        set_linear(attention.linear[1], prefix + layout.attention_output)
        set_norm(attention.layer_norm, prefix + layout.attention_norm)
        set_linear(layer.ffn.linear_0, prefix + layout.feed_forward[0])
        set_linear(layer.ffn.linear_1, prefix + layout.feed_forward[1])
        set_norm(layer.ffn.layer_norm, prefix + layout.feed_forward_norm)
    spec = TransformerEncoderModelSpec(encoder)
    spec.config.layer_norm_epsilon = config.get("layer_norm_eps", 1e-12)
    # The encoder is given token IDs, so only the size of its vocabulary matters.
    spec.register_vocabulary(list(map(str, range(len(word_vectors)))))
    spec.config.unk_token = "0"
    return spec


def _read_tensors(directory: Path) -> _Tensors:
    """Return the checkpoint's tensors, by their names in the current bare architecture."""
    import safetensors
    from safetensors.numpy import load_file

    tensors: _Tensors = {}
    try:
        for path in (safetensors_paths := sorted(directory.glob("model*.safetensors"))):
            tensors |= load_file(path)
    except (safetensors.SafetensorError, TypeError) as error:  # NumPy has no bfloat16.
        raise ValueError(f"cannot read its weights: {error}") from error
    for path in () if safetensors_paths else sorted(directory.glob("pytorch_model*.bin")):
        import torch

        state = torch.load(path, map_location="cpu", weights_only=True)
        tensors |= {name: tensor.float().numpy() for name, tensor in state.items()}
    return {
        _normalize_name(name): tensor.astype(np.float32, copy=False)
        for name, tensor in tensors.items()
    }


def _normalize_name(name: str) -> str:
    prefix, _, rest = name.partition(".")
    name = rest if prefix in _LAYOUTS_BY_MODEL_TYPE else name
    return name.replace(".gamma", ".weight").replace(".beta", ".bias")


def _load_tokenizer(directory: Path) -> Any:
    import tokenizers

    if (directory / TOKENIZER_FILE).is_file():
        return tokenizers.Tokenizer.from_file(str(directory / TOKENIZER_FILE))
    if not (directory / "vocab.txt").is_file():
        raise ValueError(f"it has neither {TOKENIZER_FILE} nor vocab.txt.")
    config = json.loads((directory / "tokenizer_config.json").read_bytes())
    is_uncased = config.get("do_lower_case", True)
    return tokenizers.BertWordPieceTokenizer(str(directory / "vocab.txt"), lowercase=is_uncased)


def _read_head(directory: Path) -> dict[str, Any]:
    """Return the pooling mode and Dense layer. Reject other heads, whose vectors would be wrong."""
    config_file = next(directory.glob("*_Pooling/config.json"), None)
    config = json.loads(config_file.read_bytes()) if config_file else {"pooling_mode": "mean"}
    # Older configurations have a flag for each mode, such as "pooling_mode_cls_token".
    pooling_mode = config.get("pooling_mode") or "+".join(
        key.split("_")[2]
        for key, is_enabled in config.items()
        if key.startswith("pooling_mode_") and is_enabled
    )
    dense_directories = list(directory.glob("*_Dense"))
    if pooling_mode not in ("cls", "mean") or len(dense_directories) > 1:
        raise ValueError(
            "kge supports first-token or mean pooling and at most one Dense layer, but the model "
            f"has {pooling_mode!r} pooling and {len(dense_directories)} Dense layers."
        )
    dense_layer = _read_dense_layer(dense_directories[0]) if dense_directories else {}
    return {"first_token": pooling_mode == "cls", **dense_layer}


def _read_dense_layer(directory: Path) -> dict[str, Any]:
    tensors = _read_tensors(directory)
    activation = json.loads((directory / "config.json").read_bytes())["activation_function"]
    return {
        "weight": tensors["linear.weight"],
        "bias": tensors.get("linear.bias", np.float32(0)),
        "tanh": activation.endswith("Tanh"),
    }
