import pytest
from sentencepiece import SentencePieceTrainer

from mmt_plugin.errors import InputError
from mmt_plugin.text.subwords import SubwordModel, detect_subwords, join_subwords, sentencepiece_without_paths


@pytest.mark.parametrize(
    ("kind", "line", "joined"),
    [
        ("subword_nmt", "ein hu@@ n@@ d läuft", "ein hund läuft"),
        ("subword_nmt", "cut sho@@", "cut sho"),
        ("subword_nmt", "a @@ b", "a @@ b"),
        ("subword_nmt", "@@@ @ b", "@@ b"),
        ("sentencepiece", "▁ein ▁hu n d ▁ .", "ein hund ."),
        ("sentencepiece", "", ""),
    ],
)
def test_joining(kind, line, joined):
    assert join_subwords(line, kind) == joined


def test_an_unknown_kind_is_refused():
    with pytest.raises(ValueError, match="bpe"):
        join_subwords("a", "bpe")


@pytest.mark.parametrize(
    ("symbols", "kind"),
    [
        (["<s>", "hu@@", "nd"], "subword_nmt"),
        (["<s>", "▁hu", "nd", "@@"], "sentencepiece"),
        (["hund", "@@"], None),
        (["odd@@", "▁", *map(str, range(500))], None),
        ([], None),
    ],
)
def test_detecting(symbols, kind):
    assert detect_subwords(iter(symbols)) == kind


def test_a_sentencepiece_model_loses_its_paths_and_splits_as_before(tmp_path):
    (tmp_path / "text").write_text("a dog runs\nthe dogs ran\n")
    (tmp_path / "rules").write_text("44\t64\n")  # D becomes d
    rules = dict.fromkeys(["normalization_rule_tsv", "denormalization_rule_tsv"], tmp_path / "rules")
    SentencePieceTrainer.train(
        input=tmp_path / "text", model_prefix=tmp_path / "m", vocab_size=16, minloglevel=2, **rules
    )
    content = (tmp_path / "m.model").read_bytes()
    cleaned = sentencepiece_without_paths(content)
    assert bytes(tmp_path) in content
    assert bytes(tmp_path) not in cleaned
    before, after = (SubwordModel("sentencepiece", model).splitter() for model in (content, cleaned))
    assert after("a Dog ran") == before("a dog ran")
    with pytest.raises(InputError, match="damaged"):
        sentencepiece_without_paths(content[:-3])
