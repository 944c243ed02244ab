"""Tiny models with the NLLB and MADLAD-400 architectures, trained to translate marked sentences.

The trained weights differ between processors, and so does the output for any sentence outside
`build_training_pairs()`. Tests may expect an exact translation only for a sentence in it.
"""

import json
from typing import NamedTuple

import pytest

from tests.helpers import disable_confidence_threshold, make_item

TRAINING_SEED = 0
MAX_TRAINING_STEPS = 2000
# Training continues until every target token is this probable. The second-best token is then
# about 3 logits behind, which neither int8 quantization nor another CPU's rounding can close.
MIN_TOKEN_PROBABILITY = 0.95

TEMPLATES = {
    "en": "{} is a {}.",
    "de": "{} ist ein {}.",
    "ru": "{} — {}.",
    "ja": "{}は{}である。",
    "zh": "{}是{}。",
}
NLLB_CODES = dict(
    zip(TEMPLATES, ["eng_Latn", "deu_Latn", "rus_Cyrl", "jpn_Jpan", "zho_Hans"], strict=True)
)
TARGET_LANGUAGES = ["de", "ja", "ru", "zh"]

# Each tuple of terms is in the order of TEMPLATES.
CITY = ("city", "Ort", "город", "都市", "城市")
FRUIT = ("fruit", "Obst", "фрукт", "果物", "水果")
COMPANY = ("company", "Unternehmen", "компания", "企業", "公司")


class TrainingEntity(NamedTuple):
    labels: tuple[str, ...]
    descriptions: tuple[str, ...]

    def build_sentence(self, language):
        index = list(TEMPLATES).index(language)
        return TEMPLATES[language].format(f"[{self.labels[index]}]", self.descriptions[index])


TRAINING_ENTITIES = [
    TrainingEntity(("Munich", "München", "Мюнхен", "ミュンヘン", "慕尼黑"), CITY),
    TrainingEntity(("Moscow", "Moskau", "Москва", "モスクワ", "莫斯科"), CITY),
    TrainingEntity(("Vienna", "Wien", "Вена", "ウィーン", "维也纳"), CITY),
    TrainingEntity(("Apple", "Apfel", "Яблоко", "リンゴ", "苹果"), FRUIT),
    TrainingEntity(("Apple", "Apple", "Эппл", "アップル", "苹果公司"), COMPANY),
]
TRAINING_ITEMS = [
    make_item(f"Q{index}", {"en": entity.labels[0]}, {"en": entity.descriptions[0]})
    for index, entity in enumerate(TRAINING_ENTITIES)
]
# English to German. Some are deliberately wrong, to test rejection and retries.
EDGE_CASE_PAIRS = [
    ("[Rome] is a city.", "Rom ist ein Ort."),
    ("(Rome) is a city.", "(Rom) ist ein Ort."),
    ("[Paris] is a city.", "[<unk>] ist ein Ort."),
    ("(Paris) is a city.", "Paris ist ein Ort."),
    ("[Milan] is a city.", "ist ein Ort."),
    ("(Milan) is a city.", "ist ein Ort."),
    ("Milan is a city.", "Mailand ist ein Ort."),
    ("Milan", "Mailand."),
    ("[Lodz-1] is a city.", "[[Lodz-1]] ist ein Ort."),
    ("(Wien [1]) is a city.", "(Wien [1]) ist ein Ort."),
    ("[Москва] is a city.", "[Москва] ist ein Ort."),
]


@pytest.fixture(params=["tiny_nllb", "tiny_madlad"])
def tiny_model(request):
    """The directory of each tiny model in turn."""
    return request.getfixturevalue(request.param)


def make_translation_config(model, **settings):
    """Return a configuration whose only source, "mt", translates with `model`."""
    return disable_confidence_threshold(
        {"sources": {"mt": {"type": "translation", "model": str(model), **settings}}}
    )


def get_translated_spans(run):
    return [proposal.evidence[0]["value"] for proposal in run.proposals()]


def build_training_pairs():
    """Return (source language, target language, sentence, translation) tuples."""
    entity_pairs = [
        (source, target, entity.build_sentence(source), entity.build_sentence(target))
        for entity in TRAINING_ENTITIES
        for source in ("en", "de")
        for target in TEMPLATES
        if source != target
    ]
    return entity_pairs + [("en", "de", *pair) for pair in EDGE_CASE_PAIRS]


def build_tokenizer_corpus():
    return [text.replace("<unk>", "") for pair in build_training_pairs() for text in pair[2:]]


def train_until_memorized(model, examples, pad_token_id, learning_rate, prefix_length=0):
    """Train `model` until it gives every label of `examples` `MIN_TOKEN_PROBABILITY`.

    The first `prefix_length` labels are exempt: decoding forces them, and they are unpredictable.
    """
    import torch

    def pad_rows(key, padding_value):
        rows = [torch.tensor(example[key]) for example in examples]
        return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=padding_value)

    ignored_label = -100
    input_ids, labels = pad_rows("input_ids", pad_token_id), pad_rows("labels", ignored_label)
    is_predicted = labels != ignored_label
    is_predicted[:, :prefix_length] = False
    torch.set_num_threads(1)  # At this size, synchronization costs more than threads gain.
    optimizer = torch.optim.AdamW(
        model.parameters(), lr=learning_rate, betas=(0.9, 0.9), fused=True
    )
    for _ in range(MAX_TRAINING_STEPS):
        output = model(input_ids, input_ids != pad_token_id, labels=labels)
        probabilities = output.logits.detach()[is_predicted].softmax(dim=1)
        if probabilities.gather(1, labels[is_predicted, None]).min() >= MIN_TOKEN_PROBABILITY:
            return
        optimizer.zero_grad()
        output.loss.backward()
        optimizer.step()
    pytest.fail(f"The model did not memorize its examples in {MAX_TRAINING_STEPS} steps.")


@pytest.fixture(scope="session")
def tiny_nllb(build_once):
    return build_once(train_nllb)


@pytest.fixture(scope="session")
def tiny_madlad(build_once):
    return build_once(train_madlad)


def train_nllb(directory):
    import tokenizers
    import torch
    from transformers import M2M100Config, M2M100ForConditionalGeneration, NllbTokenizer

    bpe_tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    bpe_tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=170, special_tokens=["<s>", "<pad>", "</s>", "<unk>"]
    )
    bpe_tokenizer.train_from_iterator(build_tokenizer_corpus(), trainer)
    bpe_model = json.loads(bpe_tokenizer.to_str())["model"]
    tokenizer = NllbTokenizer(
        vocab=bpe_model["vocab"], merges=[tuple(pair) for pair in bpe_model["merges"]]
    )
    examples = []
    for source, target, sentence, translation in build_training_pairs():
        tokenizer.src_lang, tokenizer.tgt_lang = NLLB_CODES[source], NLLB_CODES[target]
        examples.append(tokenizer(sentence, text_target=translation))
    torch.manual_seed(TRAINING_SEED)
    sizes = {"layers": 2, "attention_heads": 4, "ffn_dim": 128, "layerdrop": 0.0}
    config = M2M100Config(
        vocab_size=len(tokenizer),
        d_model=64,
        dropout=0.0,
        attention_dropout=0.0,
        **{f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()},
    )
    model = M2M100ForConditionalGeneration(config)
    # NLLB's first label is the target language.
    train_until_memorized(
        model, examples, tokenizer.pad_token_id, learning_rate=3e-3, prefix_length=1
    )
    model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)


def train_madlad(directory):
    import sentencepiece
    import torch
    from transformers import T5Config, T5ForConditionalGeneration, T5Tokenizer

    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(build_tokenizer_corpus()),
        model_prefix=directory / "spiece",
        vocab_size=160,
        hard_vocab_limit=False,
        character_coverage=1,
        user_defined_symbols=[f"<2{code}>" for code in TEMPLATES],
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
        minloglevel=2,
    )
    processor = sentencepiece.SentencePieceProcessor(str(directory / "spiece.model"))
    tokenizer = T5Tokenizer.from_pretrained(directory, extra_ids=0)
    examples = [
        {
            "input_ids": processor.encode(f"<2{target}> {sentence}", add_eos=True),
            "labels": processor.encode(translation, add_eos=True),
        }
        for _, target, sentence, translation in build_training_pairs()
    ]
    torch.manual_seed(TRAINING_SEED)
    config = T5Config(
        vocab_size=len(tokenizer),
        d_model=64,
        d_kv=16,
        d_ff=128,
        num_layers=2,
        num_heads=4,
        dropout_rate=0.0,
        feed_forward_proj="gated-gelu",
        decoder_start_token_id=0,
    )
    model = T5ForConditionalGeneration(config)
    train_until_memorized(model, examples, tokenizer.pad_token_id, learning_rate=5e-3)
    model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
