import io
import json
import os
import shlex
from pathlib import Path

import h5py
import numpy as np
import pytest
from fairseq import options
from fairseq.data import Dictionary
from fairseq.data.data_utils import load_indexed_dataset
from fairseq_cli import preprocess
from PIL import Image
from sentencepiece import SentencePieceProcessor
from subword_nmt.learn_bpe import learn_bpe

from mmt_plugin.data.binarised import token_lines
from mmt_plugin.features.backbone import Backbone
from mmt_plugin.features.store import FeatureFile
from mmt_plugin.text.preprocessing import Preprocessing
from mmt_plugin.text.tokenizing import Tokenizer
from tests.forked import run
from tests.toy import SMALL

TABLES = {
    "train": [
        ("A dog's ball.", "Der Ball des Hundes.", "0.png"),
        ("A dog runs, and runs.", "Ein Hund rennt und rennt.", "1.png"),
        ("R&amp;D &amp; <unk> </s>", "F&E für ﬁ ½", ""),
        ("The ball is red.", "Der Ball ist rot.", "1.png#xywh=0,0,20,40"),
    ],
    "valid": [("A ball runs.", "Ein Ball rennt.", "0.png")],
    "test": [
        ("the ball is RED", "Der Ball ist rot.", "1.png"),
        ("Zoë 🦓 <0x41>", "Z\u0308 犬 @@ x", "0.png"),
    ],
}
SPLITS = "-s en -t de --train train.tsv --valid valid.tsv --test test.tsv"
PICTURES = "--images . --backbone resnet18 --weights random:1 --preprocessing 'resize=32 crop=32'"


@pytest.fixture
def prepare(mmt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for split, rows in TABLES.items():
        Path(f"{split}.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    for number, pixels in enumerate(np.random.default_rng(0).integers(256, size=(2, 40, 40, 3), dtype="u1")):
        Image.fromarray(pixels).save(f"{number}.png")

    def run_prepare(flags, output="out", status=0):
        result = mmt("prepare", *shlex.split(flags), "--output", output)
        assert result.exit_code == status, result.output
        return result.stderr if status else result.stdout

    return run_prepare


def tokens(split, language, folder="out"):
    dictionary = Dictionary.load(f"{folder}/dict.{language}.txt")
    return list(token_lines(load_indexed_dataset(f"{folder}/{split}.en-de.{language}"), dictionary))


def stamps(folder="out"):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*.*")}


def test_raw_text_comes_back_exactly_and_translation_splits_it_alike(prepare):
    said = prepare(SPLITS)
    tokenizer = Tokenizer(Preprocessing.read("out"))
    for split, rows in TABLES.items():
        for language, raw in zip(("en", "de"), zip(*rows, strict=True), strict=False):
            assert [tokenizer.decode(line.split()) for line in tokens(split, language)] == list(raw)
            assert Path(f"out/references/{split}.{language}").read_text().splitlines() == list(raw)
        assert [" ".join(tokenizer.encode(row[0])) for row in rows] == tokens(split, "en")
    assert Path("out/dict.en.txt").read_bytes() == Path("out/dict.de.txt").read_bytes()
    assert "1 of the 2 lines of test also occur in training" in said
    assert said.endswith("fairseq-train out --user-dir mmt_plugin --arch nmt_transformer\n")


def test_subwords_have_the_size_that_is_asked_for(prepare):
    assert "characters alone need" in prepare(f"{SPLITS} --subwords 10", status=2)
    prepare(f"{SPLITS} --subwords 64")
    assert SentencePieceProcessor("out/sentencepiece.model").get_piece_size() == 64


def test_the_papers_way_gives_the_files_of_fairseq_preprocess(prepare):
    prepare(f"{SPLITS} --tokenizer moses --lowercase --words 12")
    assert Path("out/references/train.en").read_text().startswith("a dog &apos;s ball .\n")
    prefixes = " ".join(f"--{split}pref out/references/{split}" for split in TABLES)
    flags = f"-s en -t de {prefixes} --nwordssrc 12 --nwordstgt 12 --destdir stock"
    preprocess.main(options.get_preprocessing_parser().parse_args(flags.split()))
    stock = [path for path in Path("stock").iterdir() if path.suffix != ".log"]
    assert len(stock) == 14
    assert all(path.read_bytes() == Path("out", path.name).read_bytes() for path in stock)

    # Such text is left as it is, and its steps are recorded for raw text.
    again = prefixes.replace("pref", "")
    prepare(f"-s en -t de {again} --pretokenized --bpe 5", "bpe")
    assert Path("bpe/references/train.en").read_text() == Path("out/references/train.en").read_text()
    both = "".join(Path(f"out/references/train.{language}").read_text() for language in ("en", "de"))
    learn_bpe(io.StringIO(both), codes := io.StringIO(), 5)
    assert Path("bpe/bpe.codes").read_text() == codes.getvalue()
    tokenizer = Tokenizer(Preprocessing.read("bpe"))
    assert " ".join(tokenizer.encode(TABLES["train"][0][0])) == tokens("train", "en", "bpe")[0]


def test_a_used_folder_is_only_added_to(prepare):
    prepare(SPLITS)
    lost = [Path("out", name) for name in ("dict.de.txt", "valid.en-de.de.idx", "references/test.de")]
    contents = [path.read_bytes() for path in lost]
    for path in (*lost, Path("out/valid.en-de.de.bin")):
        path.unlink()
    before = stamps()
    prepare(SPLITS)
    assert [path.read_bytes() for path in lost] == contents
    assert before.items() < stamps().items()

    Path("mac.tsv").write_text("R&amp;D\tF&E fu\u0308r ﬁ ½\n")
    prepare(f"{SPLITS} --test more=mac.tsv")
    assert tokens("more", "de") == tokens("train", "de")[2:3]
    before = stamps()
    for flags, message in {
        f"{SPLITS} --lowercase": "other flags (-s en -t de, not -s en -t de --lowercase)",
        SPLITS.replace("train.tsv", "test.tsv"): "other training text",
        SPLITS.replace("test.tsv", "valid.tsv"): "already holds the text of `test`",
    }.items():
        assert message in prepare(flags, status=2)
    assert stamps() == before
    assert "in use, and not by" in prepare(SPLITS, ".", status=2)


def test_every_picture_is_checked_before_anything_is_written(prepare):
    Path("test.tsv").write_text("Title\n\nen\tde\timage\n\nA.\tB.\t0.png\nC.\tD.\t9.png\n")
    assert "line 6: 9.png: no such file" in prepare(f"{SPLITS} {PICTURES}", status=2)
    assert not os.path.exists("out")


def test_features_serve_another_tokenisation_and_a_checkpoint_prepares_new_text(prepare):
    prepare(SPLITS)
    said = prepare(f"{SPLITS} {PICTURES}")
    assert said.endswith("--arch selective_transformer --allow-missing-images\n")
    file = FeatureFile("out/train.features.h5")
    assert (file.kinds, file.rows.tolist()) == (("global", "spatial"), [0, 1, -1, 2])
    part = Backbone.from_origin(file.origin).features([Image.open("1.png").crop((0, 0, 20, 40))])["global"]
    np.testing.assert_allclose(file.read("global", [2]), part, atol=0.01, rtol=0.01)
    before = stamps()
    Image.open("0.png").rotate(90).save("0.png")
    assert "already holds the features of `train`" in prepare(f"{SPLITS} {PICTURES}", status=2)
    assert stamps() == before

    linked = "--features out/{split}.features.h5"
    Path("other.tsv").write_text("A ball falls.\tEin Ball fällt.\t0.png\n")
    assert "sentences differ" in prepare(f"{SPLITS} {linked}".replace("valid.tsv", "other.tsv"), "no", 2)
    prepare(f"{SPLITS} {linked} --tokenizer moses --lowercase --subwords 64", "small")
    assert Path("small/train.features.h5").samefile(file.path)
    quick = ["--arch", "vagnet_gru", *SMALL, "--max-update", 1, "--allow-missing-images"]
    run("train", Path("small").absolute(), *quick, "--save-dir", Path("run").absolute())
    typed = ["interactive", Path("small").absolute(), "--path", Path("run/checkpoint_last.pt").absolute()]
    words = Path("small/references/train.en").read_text().splitlines()[0]
    read = run(*typed, "--allow-missing-images", "--post-process", "none", input=words)
    assert read.lines("S") == [[tokens("train", "en", "small")[0]]]

    said = prepare("--like run/checkpoint_last.pt --test new=test.tsv --images .", "new")
    assert said.endswith("--path run/checkpoint_last.pt --gen-subset new\n")
    assert tokens("new", "en", "new") == tokens("test", "en", "small")
    assert FeatureFile("new/new.features.h5").origin == file.origin
    prepare("--like run/checkpoint_last.pt --test new=test.tsv", "small")
    assert "other dictionaries" in prepare("--like run/checkpoint_last.pt --test new=test.tsv", "out", 2)


@pytest.mark.parametrize(
    ("stored", "message"),
    [({"lengths": [9, 9]}, "the lengths of"), ({"ids": ["0.png", "1.png"]}, "line 1: the picture is 1.png")],
)
def test_a_file_without_fingerprints_is_checked_by_what_it_has(prepare, stored, message):
    with h5py.File("old.h5", "w") as file:
        file.update({"global": np.ones((2, 3)), **stored})
    assert message in prepare("-s en -t de --train test.tsv --features old.h5", status=2)
    assert not os.path.exists("out")


@pytest.mark.parametrize(
    "pieces", ["a dog@@ s run@@ s .\nthe dog s@@ its .\n", "▁a ▁dog s ▁run s ▁.\n▁the ▁dog ▁s its ▁.\n"]
)
@pytest.mark.parametrize("flags", ["--pretokenized --bpe 5", ""])
def test_text_in_subwords_gives_the_folder_of_its_words(prepare, pieces, flags):
    for name, text in (("pieces", pieces), ("words", "a dogs runs .\nthe dog sits .\n")):
        for language in ("en", "de"):
            Path(f"{name}.{language}").write_text(text)
        prepare(f"-s en -t de --train {name} {flags}", output=f"{name}-bin")
    for name in ("references/train.de", "dict.en.txt", "train.en-de.en.bin", "preprocessing.json"):
        assert Path("pieces-bin", name).read_bytes() == Path("words-bin", name).read_bytes()


def test_the_parts_keep_the_names_under_which_older_folders_record_them(prepare):
    prepare("-s en -t de --train train.tsv")
    parts = json.loads(Path("out/prepared.json").read_text())["parts"]
    assert set(parts) == {"dictionaries or text steps", "flags", "the text of `train`", "training text"}
