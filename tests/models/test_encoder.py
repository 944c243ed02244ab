import sys

import numpy as np
import pytest

from kge.errors import SourceUnavailableError
from kge.models.encoder import Encoder, EncoderSettings
from tests.helpers import require_model

TEXTS = ["Stadt in Bayern", "東京", "британский писатель и сценарист", "東京", "Douglas Adams"]


def load_encoder(model, layers=None, **settings):
    encoder = Encoder(EncoderSettings(model=model, **settings), layers)
    encoder.load()
    return encoder


def get_min_cosine(unit_vectors, expected_unit_vectors):
    return (unit_vectors * expected_unit_vectors).sum(axis=1).min()


@pytest.mark.parametrize(
    "model",
    [
        "sentence-transformers/LaBSE",
        "sentence-transformers/distiluse-base-multilingual-cased-v2",
        "FacebookAI/xlm-roberta-base",
    ],
)
def test_embeddings_match_sentence_transformers(model):
    from sentence_transformers import SentenceTransformer

    encoder = load_encoder(require_model(model))
    expected = SentenceTransformer(model).encode(TEXTS, normalize_embeddings=True)
    assert get_min_cosine(encoder.embed_texts(TEXTS), expected) > 0.98


def test_token_embeddings_match_hidden_states_of_selected_layer():
    from transformers import AutoModel, AutoTokenizer

    model, text = require_model("google-bert/bert-base-multilingual-cased"), "Schloss 東京 Wörlitz"
    embeddings, long_embeddings = load_encoder(model, layers=8).embed_tokens([text, "Ulm " * 300])
    inputs = AutoTokenizer.from_pretrained(model)(text, return_tensors="pt")
    output = AutoModel.from_pretrained(model)(**inputs, output_hidden_states=True)
    states = output.hidden_states[8][0, 1:-1]  # Without [CLS] and [SEP].
    expected = (states / states.norm(dim=1, keepdim=True)).detach().numpy()
    assert get_min_cosine(embeddings.vectors, expected) > 0.97
    assert "".join(text[start:end] for start, end in embeddings.offsets) == text.replace(" ", "")
    assert len(long_embeddings.vectors) == 300


def test_checkpoint_is_converted_without_torch(tmp_path, monkeypatch):
    from transformers import BertConfig, BertModel

    config = BertConfig(
        vocab_size=6, hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8
    )
    BertModel(config).save_pretrained(tmp_path)
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\nulm\nbonn\n")
    (tmp_path / "tokenizer_config.json").write_text("{}")
    for module in ("torch", "transformers"):
        monkeypatch.setitem(sys.modules, module, None)
    upper, lower, other = load_encoder(str(tmp_path)).embed_texts(["Ulm", "ulm", "Bonn"])
    assert upper @ lower > upper @ other


def test_unsupported_pooling_mode_is_rejected(tmp_path):
    (tmp_path / "model.safetensors").touch()
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling/config.json").write_text('{"pooling_mode_max_tokens": true}')
    with pytest.raises(SourceUnavailableError, match="first-token or mean pooling.* 'max' pooling"):
        Encoder(EncoderSettings(model=str(tmp_path)))


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["int8", "float16", "float32"])
def test_cuda_embeddings_match_cpu_embeddings(precision):
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = sorted(set("".join(TEXTS)))
    special_tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokens = [*special_tokens, *letters, *(f"##{letter}" for letter in letters)]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    BertTokenizer(vocabulary, do_lower_case=False).save_pretrained("bert")
    BertModel(BertConfig(vocab_size=len(tokens), num_hidden_layers=2)).save_pretrained("bert")

    def compute_vectors(**settings):
        encoder = load_encoder("bert", **settings)
        token_vectors = [embeddings.vectors for embeddings in encoder.embed_tokens(TEXTS)]
        return np.vstack([encoder.embed_texts(TEXTS), *token_vectors])

    cpu_vectors = compute_vectors(device="cpu", precision="float32")
    assert get_min_cosine(compute_vectors(device="cuda", precision=precision), cpu_vectors) > 0.99
