import io
import json

import pytest

from mmt_plugin.errors import InputError
from mmt_plugin.files import read_lines
from mmt_plugin.text.escapes import escape_moses, unescape_moses
from mmt_plugin.text.moses import SentenceSplitter, WordTokenizer
from mmt_plugin.text.preprocessing import Preprocessing
from mmt_plugin.text.subwords import SubwordModel
from mmt_plugin.text.tokenizing import Tokenizer

CODES = SubwordModel("subword_nmt", b"#version: 0.2\nd o\ndo g</w>\n")


@pytest.mark.parametrize(
    ("language", "raw", "tokens"),
    [
        ("en", "The Dog's bowl (R&B) isn’t red.", "the dog &apos;s bowl ( r &amp; b ) isn &apos;t red ."),
        ("en", " \tA  [b]\r\n", "a &#91; b &#93;"),
        ("en", "", ""),
        ("de", "Er ruft: „Größer.“", "er ruft : &quot; größer &quot; ."),
        ("fr_FR", "L'eau d’un lac", "l&apos; eau d&apos; un lac"),
        ("fr", "coup d’œil", "coup d &quot; œil"),  # a fault of the Perl script that Multi30k has too
    ],
)
def test_words_come_out_as_in_multi30k(language, raw, tokens):
    assert WordTokenizer(language)(raw) == tokens.split()


@pytest.mark.parametrize("language", ["en", "de", "fr"])
def test_multi30k_is_reproduced(real_data, language):
    tokenize = WordTokenizer(language)
    for split in ("val", "test_2016_flickr"):
        raw = read_lines(real_data / f"multi30k/raw/{split}.{language}.gz")
        published = read_lines(real_data / f"multi30k/tok/{split}.lc.norm.tok.{language}")
        assert [tokenize(line) for line in raw] == [line.split() for line in published]


@pytest.mark.parametrize(
    ("off", "tokens"),
    [
        ({"lowercase": False}, "Al &apos;s dog ."),
        ({"escape": False}, "al 's dog ."),
        ({"normalize_punctuation": False}, "al ’ s dog ."),
        ({"tokenizer": "none"}, "al&apos;s dog."),
    ],
)
def test_each_step_can_be_left_out(off, tokens):
    assert Tokenizer(Preprocessing(**off)).encode("Al’s dog.") == tokens.split()


def test_decoding_follows_the_target_language():
    tokens = ["l&apos;", "e@@", "au", ",", "&quot;", "<unk>", "&quot;", "."]
    assert Tokenizer(Preprocessing(target_language="fr", subwords=CODES)).decode(tokens) == 'l\'eau, "<unk>".'
    assert Tokenizer(Preprocessing()).decode([]) == ""
    assert Tokenizer(Preprocessing(tokenizer="none", escape=False)).decode(["&amp;", "."]) == "&amp; ."


def test_escapes_are_undone_once():
    text = "&lt; | <'\"[]>"
    assert escape_moses(text) == "&amp;lt; &#124; &lt;&apos;&quot;&#91;&#93;&gt;"
    assert unescape_moses(escape_moses(text)) == text


def test_subword_nmt_splits_words():
    assert Tokenizer(Preprocessing(subwords=CODES)).encode("Dog dot") == ["dog", "do@@", "t"]


def test_sentencepiece_works_from_a_checkpoint_alone(tmp_path):
    import sentencepiece

    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a dog runs , a cat sits ."] * 5),
        model_writer=model,
        model_type="char",
        num_threads=1,
        minloglevel=2,
    )
    (tmp_path / "m").write_bytes(model.getvalue())
    (tmp_path / "preprocessing.json").write_text('{"subwords": {"kind": "sentencepiece", "model": "m"}}')
    stored = json.dumps(Preprocessing.read(tmp_path).to_plain())
    (tmp_path / "m").unlink()
    tokenizer = Tokenizer(Preprocessing.from_plain(json.loads(stored)))
    assert tokenizer.encode("A dog.") == list("▁a▁dog▁.")
    assert tokenizer.decode(list("▁a▁dog▁.")) == "a dog."


def test_a_damaged_sentencepiece_model_is_named():
    with pytest.raises(InputError, match="damaged"):
        Tokenizer(Preprocessing(subwords=SubwordModel("sentencepiece", b"\n\xff\xff")))


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        (
            "en",
            ["Mr. J. Smith left the U.S. Navy, etc. in vol. 3.", '"Why?"', "He said no.", "(So it ends.)"],
        ),
        ("de", ["Am 3. Oktober kam er.", "Übel war es."]),
        ("en", [""]),
    ],
)
def test_sentences_end_before_capitals_but_not_at_abbreviations(language, sentences):
    assert SentenceSplitter(language)("  ".join(sentences)) == sentences
