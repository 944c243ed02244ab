"""Tokenization, word alignment, graphone segmentation, n-grams and decoding."""

import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kge
from kge.transliteration import language_pair
from kge.transliteration.affixes import AffixSplitter
from kge.transliteration.character_model import CharacterModel
from kge.transliteration.decoder import GraphoneDecoder
from kge.transliteration.graphone_corpus import GraphoneCorpus, PairIndex
from kge.transliteration.graphones import segment_pairs
from kge.transliteration.language_pair import LanguagePairModel, WordQuery
from kge.transliteration.model_files import TransliterationModel
from kge.transliteration.pair_training import train_language_pair
from kge.transliteration.tokenization import TokenizedName, decompose_letters
from kge.transliteration.word_alignment import align_words, merge_source_words
from kge.transliteration.word_statistics import WordStatistics

WORD_PAIRS = [
    ("sasha", "саша"),
    ("masha", "маша"),
    ("shura", "шура"),
    ("roma", "рома"),
    ("max", "макс"),
    ("xenos", "ксенос"),
    ("sonet", "сонет"),
    ("tamara", "тамара"),
    ("shmot", "шмот"),
]


def train_segments(pairs):
    segmentations = segment_pairs(pairs, training_pairs=pairs)
    return {pair: segmentation.segments for pair, segmentation in segmentations.items()}


@given(st.text())
def test_tokenization_is_lossless(text):
    name = TokenizedName.from_text(text)
    assert name.text == text
    assert len(name.separators) == len(name.words) + 1


@pytest.mark.parametrize(
    ("text", "expected_words", "expected_shape"),
    [
        ("Jean-Paul van Dijk", ("Jean", "Paul", "van", "Dijk"), "Aa-Aa a Aa"),
        ("ディアボーン砦の戦い", ("ディアボーン", "砦の戦い"), "xx"),
        ("Henry VIII", ("Henry", "VIII"), "Aa II"),
        ("Д'Артаньян", ("Д'Артаньян",), "Aa"),
        ("नीलकण्ठ सोमयाजि", ("नीलकण्ठ", "सोमयाजि"), "x x"),
    ],
)
def test_tokenization_gives_words_and_shape(text, expected_words, expected_shape):
    name = TokenizedName.from_text(text)
    assert (name.words, name.shape) == (expected_words, expected_shape)


@given(
    st.lists(
        st.tuples(st.text("abc", min_size=1, max_size=6), st.text("абв가", min_size=1, max_size=9))
    )
)
def test_word_pairs_round_trip_through_segmentation_and_encoding(pairs):
    decomposed_pairs = [(source, decompose_letters(target)) for source, target in pairs]
    segments_by_pair = train_segments(decomposed_pairs)
    assert all("".join(segments) == target for (_, target), segments in segments_by_pair.items())
    corpus = GraphoneCorpus.from_segments(segments_by_pair, dict.fromkeys(segments_by_pair, "fr"))
    index = PairIndex(corpus)
    for word, _ in pairs:
        assert index.find_targets(word) == {
            target: "fr"
            for source, target in pairs
            if source == word and (source, decompose_letters(target)) in segments_by_pair
        }
    words = {("abc", "fr"), ("?", "")}
    assert GraphoneDecoder(corpus).transliterate_words(words).keys() == words


def test_character_model_finds_the_unexpected_character():
    model = CharacterModel([target for _, target in WORD_PAIRS])
    scores = model.score_names(["Тамара", "там\0ра"])
    assert scores.total[0] > scores.total[1]
    assert scores.minimum[0] > scores.minimum[1]
    assert scores.mean.tolist() == pytest.approx(scores.total / 7)


def test_word_statistics_score_each_name_separately():
    statistics = WordStatistics(["anna vilsona", "anna-marija kalna", "janis kalns"] * 5)
    names = ["Anna Kalna", "Anna Kalns", "Anna Nezinama", "-", "\0\n", "Janis"]
    scores = statistics.score_names(names)
    assert scores.known_share.tolist() == [1, 1, 0.5, 0, 0, 1]
    assert np.expm1(scores.min_log_count).tolist() == pytest.approx([5, 5, 0, 0, 0, 5])
    assert scores.agreement[0] > 0 > scores.agreement[1]
    assert scores.agreement[3:].tolist() == [0, 0, 0]


def test_decoder_transliterates_unseen_words_with_known_letters():
    decoder = GraphoneDecoder(GraphoneCorpus.from_segments(train_segments(WORD_PAIRS), {}))
    words = [(word, "") for word in ("shame", "taxon", "tórma", "zulu")]
    options_by_word = decoder.transliterate_words(words)
    best_options = [next(iter(options), None) for options in options_by_word.values()]
    assert best_options == ["шаме", "таксон", "торма", None]
    assert decoder.transliterate_words(words[1:2])[words[1]] == options_by_word[words[1]]


def test_predictions_are_unchanged_when_a_batch_exceeds_the_cache(monkeypatch):
    parameters = train_language_pair([], WORD_PAIRS, "en", "ru")
    queries = list(map(WordQuery, ["shame", "taxon", "Roma", "zulu"]))
    expected = LanguagePairModel(parameters).predict_words(queries)
    monkeypatch.setattr(language_pair, "_MAX_CACHED_WORDS", 2)
    model = LanguagePairModel(parameters)
    assert model.predict_words(queries) == expected
    assert model.predict_words(queries) == expected  # Two of the words are now cached.


def test_generic_suffix_is_split_from_an_unspaced_name():
    texts = [
        ("Oruro Province", "오루로주"),
        ("Lima Province", "리마주"),
        ("Cusco Province", "쿠스코주"),
    ]
    texts += [(f"Torino {number}", "토리노") for number in range(9)]
    pairs = [tuple(map(TokenizedName.from_text, pair)) for pair in texts]
    splitter = AffixSplitter(pairs, min_length=1)
    assert splitter.split_name(*pairs[1]).words == ("리마", "주")
    assert splitter.split_name(*map(TokenizedName.from_text, ("Jeju", "제주"))).words == ("제주",)


def test_source_words_are_merged_when_the_target_writes_them_as_one():
    names = map(TokenizedName.from_text, ("Santo Domingo Airport", "산토도밍고 공항"))
    assert merge_source_words(*names).text == "Santodomingo Airport"


def test_words_are_aligned_by_phonetic_similarity_then_by_cooccurrence():
    name_pairs = [
        ("Tartu railway station", "станция Тарту"),
        ("Battle of Narva", "Битва при Нарве"),
        ("Lake Onega Gulf", "бухта озеро Онега"),
        ("Lake Ladoga Town", "город озеро Ладога"),
    ]
    alignments = align_words([tuple(map(TokenizedName.from_text, pair)) for pair in name_pairs])
    assert ("tartu", "тарту") in alignments[0].word_pairs
    assert ("narva", "нарве") in alignments[1].word_pairs
    assert ("lake", "озеро") in alignments[3].word_pairs


def test_word_accuracy_exceeds_48_percent_with_an_arabic_glossary(data):
    model_path = kge.learn(data / "transliteration/en-ar.train.tsv.gz", "ar")["ar"].file
    with gzip.open(data / "transliteration/en-ar.dev.tsv.gz", "rt") as file:
        pairs = [line.rstrip("\n").split("\t") for line in file][:1000]
    model = TransliterationModel(model_path).get_language_pair_model("en")
    predictions = model.predict_words([WordQuery(word) for word, _ in pairs])
    correct_count = sum(
        next(iter(predictions[WordQuery(word)].options), "") == expected for word, expected in pairs
    )
    assert correct_count > 480
