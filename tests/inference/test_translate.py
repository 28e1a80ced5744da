import gzip
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import mmt_plugin
from mmt_plugin.errors import InputError
from mmt_plugin.inference import translator as translator_module
from mmt_plugin.text.masking import Masking
from mmt_plugin.text.subwords import SubwordModel
from tests.inference.checkpoints import edited, rename, with_preprocessing

DOUBLY = "doubly_attentive_gru"


@pytest.fixture(scope="module")
def translator(pictured):
    return mmt_plugin.load(pictured.checkpoints[DOUBLY])


def scores(translations):
    return [translation.score for translation in translations]


def test_raw_text_is_prepared_as_the_checkpoint_records(mmt, text_only):
    result = mmt("translate", "--checkpoint", text_only, "A Dog's  cafe\u0301.", "--json")
    (found,) = json.loads(result.stdout)["translations"]
    assert found["source_tokens"] == ["a", "dog", "&apos;s", "café", "."]
    result = mmt("translate", "--checkpoint", text_only, "A CAT there")
    assert result.stdout.startswith("katze ")
    assert result.stdout == mmt_plugin.load(text_only).translate("A CAT there") + "\n"
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("settings", "tokens"),
    [
        ({"lowercase": False}, ["A", "dog", "&apos;s", "."]),
        ({"escape": False}, ["a", "dog", "'s", "."]),
        ({"tokenizer": "none"}, ["a", "dog's."]),
        ({"pretokenized": True}, ["A", "dog's."]),
    ],
)
def test_settings_take_the_place_of_the_record(text_only, settings, tokens):
    assert mmt_plugin.load(text_only, **settings).translate_all(["A dog's."])[0].source_tokens == tokens


def test_without_a_record_the_dictionary_is_followed_with_a_warning(mmt, trained, tmp_path):
    command = ["translate", "--checkpoint", trained("nmt_gru"), "A Cat there"]
    result = mmt(*command)
    assert result.stdout.startswith("katze ")
    assert "--tokenizer moses --lowercase --no-escape" in result.stderr
    (tmp_path / "preprocessing.json").write_text("{}")
    for flags in (["--tokenizer", "moses"], ["--preprocessing", tmp_path]):
        settled = mmt(*command, *flags)
        assert (settled.stdout, settled.stderr) == (result.stdout, "")


def test_the_result_is_detokenised(text_only, tmp_path):
    names = {"hund": "hund&amp;co", "rot": ".", "blau": "!", "gelb": "?"}
    model = edited(text_only, tmp_path / "m.pt", lambda state: rename(state, "target", names))
    assert mmt_plugin.load(model).translate("a dog")[:-1] == "hund&co"
    for settings in ({"detokenize": False}, {"pretokenized": True}):
        assert mmt_plugin.load(model, **settings).translate("a dog")[:-1] == "hund&amp;co "


def test_subwords_are_split_and_joined(trained, tmp_path):
    pytest.importorskip("subword_nmt")

    def in_pieces(state):
        rename(state, "source", {"dog": "do@@", "here": "g"})
        rename(state, "target", {"hund": "hun@@", "hier": "d"})

    bare = edited(trained("nmt_gru"), tmp_path / "bare.pt", in_pieces)
    codes = SubwordModel("subword_nmt", b"#version: 0.2\nd o\n")
    model = with_preprocessing(bare, tmp_path / "m.pt", subwords=codes)
    raw = mmt_plugin.load(model).translate_all(["A dog"])
    for found in [*raw, *mmt_plugin.load(model, pretokenized=True).translate_all(["a dog", "a do@@ g"])]:
        assert (found.source_tokens, found.tokens[0]) == (["a", "do@@", "g"], "hun@@")
        assert found.text.split()[0] == "hun" + found.tokens[1]
    with pytest.raises(InputError, match="reads subwords"):
        mmt_plugin.load(bare)


@pytest.mark.parametrize("beam", [1, 3])
def test_unknown_words_are_replaced_by_the_attended_source_word(text_only, tmp_path, beam):
    def say_unknown(state):
        state["model"]["decoder.output_bias"][3] = 1000

    translator = mmt_plugin.load(edited(text_only, tmp_path / "m.pt", say_unknown))
    texts, options = ["a zebra there now", "Tübingen", "dog & cat"], {"beam": beam, "max_length": 4}
    plain = translator.translate_all(texts, attention=True, **options)
    copied = translator.translate_all(texts, replace_unknown=True, **options)
    for before, after in zip(plain, copied, strict=True):
        assert before.text == "<unk> <unk> <unk> <unk>"
        attended = before.attention.source[:-1, :-1].argmax(1)
        assert after.tokens == [before.source_tokens[place] for place in attended]
    assert copied[1].text == "tübingen tübingen tübingen tübingen"


def test_odd_lines_stay_matched_to_their_translations(mmt, text_only):
    lines = [
        "",
        "a cat there",
        "xyzzy plugh",
        "🐶 🐱",
        "  ",
        "a dog " * 1000,
        "<pad> </s>",
        "a\u2028boat\x0cnow",
        "",
    ]
    result = mmt("translate", "--checkpoint", text_only, "--input", "-", input="\n".join(lines) + "\n")
    printed = result.stdout.split("\n")[:-1]
    assert [bool(line) for line in printed] == [bool(line.strip()) for line in lines]
    assert printed[1].startswith("katze ")
    assert printed[7].startswith("boot ")
    assert "Line 6: over 200 tokens" in result.stderr
    (typed,) = mmt_plugin.load(text_only, pretokenized=True).translate_all(["<pad> </s>"], attention=True)
    assert typed.attention.unknown.tolist() == [True, True, False]


def test_a_tab_in_a_sentence_loses_no_words(mmt, text_only):
    lines = "a cat\tthere\na cat there\tnowhere/cat.JPG\n"
    result = mmt("translate", "--checkpoint", text_only, "--input", "-", "--json", input=lines)
    found = json.loads(result.stdout)["translations"]
    assert [line["source_tokens"] for line in found] == [["a", "cat", "there"]] * 2
    assert "line 1: a tab" in result.stderr


def test_a_spreadsheets_quotes_are_undone_and_its_commas_refused(mmt, text_only):
    lines = '"a ""dog"", here"\tdog.jpg\n"a dog" and "a cat"\tdog.jpg\n"a dog"\n'
    result = mmt("translate", "--checkpoint", text_only, "--input", "-", "--json", input=lines)
    sources = [line["source"] for line in json.loads(result.stdout)["translations"]]
    assert sources == ['a "dog", here', '"a dog" and "a cat"', '"a dog"']
    result = mmt("translate", "--checkpoint", text_only, "--input", "-", input=lines + "a dog,dog.jpg\n")
    assert result.exit_code == 2
    assert "line 4: no tab between the sentence and the picture's name" in result.stderr


def test_the_masking_of_training_is_applied(text_only, tmp_path):
    plain = Masking.parse("after:1").to_plain()
    model = edited(text_only, tmp_path / "m.pt", lambda state: state["task_state"].update(masking=plain))
    for settings, hidden in (({}, 2), ({"mask_source": "after:2"}, 1), ({"mask_source": "none"}, 0)):
        (found,) = mmt_plugin.load(model, **settings).translate_all(["a cat there"], attention=True)
        assert found.attention.unknown.sum() == hidden


def test_each_line_gets_its_own_picture(translator, pictured, monkeypatch):
    monkeypatch.setattr(translator_module, "LINES_AT_ONCE", 4)
    texts = ["a dog", "a dog", "", "a cat there now", "a dog", "a boat here"]
    pictures = [*pictured.pictures[:2], None, *pictured.pictures[2:4], pictured.pictures[0]]
    together = scores(translator.translate_all(texts, pictures))
    alone = [
        translator.translate_all([t], [p and Image.open(p)])[0] for t, p in zip(texts, pictures, strict=True)
    ]
    assert together == pytest.approx(scores(alone), abs=1e-4)
    assert abs(together[0] - together[1]) > 1e-3


def test_a_feature_file_stands_in_for_pictures(translator, pictured):
    texts, file = pictured.toy.text("test", "en"), pictured.toy.data / "test.features.h5"
    stored = translator.translate_all([*texts, ""], image_features=file)
    assert scores(stored[:-1]) == pytest.approx(
        scores(translator.translate_all(texts, pictured.pictures)), abs=1e-4
    )
    with pytest.raises(InputError, match="has 20 lines"):
        translator.translate_all(texts[1:], image_features=file)
    with pytest.raises(InputError, match="features of size 6 x 5"):
        translator.translate_all(texts, image_features=pictured.toy.data / "valid.features.h5")


def test_an_input_file_as_windows_saves_it(mmt, translator, pictured, tmp_path):
    shutil.copy(pictured.pictures[0], tmp_path / "beside.jpg")
    lines = [
        "a dog\tbeside.jpg",
        "",
        f'a cat there\t"{pictured.pictures[1]}"\t',
        "\tgone.jpg",
        "a boat\tBESIDE",
    ]
    (tmp_path / "in.tsv.gz").write_bytes(gzip.compress(("\ufeff" + "\r\n".join(lines)).encode()))
    flags = ["--input", tmp_path / "in.tsv.gz", "--output", tmp_path / "out.json", "--json"]
    assert mmt("translate", "--checkpoint", pictured.checkpoints[DOUBLY], *flags).stdout == ""
    found = json.loads((tmp_path / "out.json").read_text())["translations"]
    first, second = pictured.pictures[:2]
    expected = translator.translate_all(
        ["a dog", "", "a cat there", "", "a boat"], [first, None, second, None, first]
    )
    assert [line["score"] for line in found] == scores(expected)


def test_missing_pictures_are_named_or_allowed(mmt, pictured, tmp_path):
    (tmp_path / "broken.jpg").write_bytes(pictured.pictures[0].read_bytes()[:300])
    lines = f"a dog\t{pictured.pictures[0]}\na dog\na dog\tgone.jpg\na dog\tbroken.jpg\n"
    command = [
        "translate",
        "--checkpoint",
        pictured.checkpoints[DOUBLY],
        "--input",
        "-",
        "--images",
        tmp_path,
    ]
    result = mmt(*command, input=lines)
    assert (result.exit_code, result.stdout) == (2, "")
    for words in ("line 2: no picture", "line 3: gone.jpg: no such file", "line 4: broken.jpg: broken"):
        assert words in result.stderr
    found = json.loads(mmt(*command, "--allow-missing-images", "--json", input=lines).stdout)["translations"]
    assert found[0]["score"] != found[1]["score"] == found[2]["score"] == found[3]["score"]


def test_a_name_that_means_two_pictures_is_refused(mmt, pictured, tmp_path, monkeypatch):
    monkeypatch.chdir(pictured.toy.folder)
    shutil.copy(pictured.pictures[1], tmp_path / pictured.pictures[0].name)
    (tmp_path / "in.tsv").write_text(f"a dog\t{pictured.pictures[0].name}\n")
    result = mmt("translate", "--checkpoint", pictured.checkpoints[DOUBLY], "--input", tmp_path / "in.tsv")
    assert result.exit_code == 2
    assert "Give the folder in --images" in result.stderr


def test_an_unknown_origin_needs_the_weights(translator, pictured, tmp_path):
    def forget(state):
        state["task_state"]["features"]["origin"]["weights"] = None

    model, picture = edited(pictured.checkpoints[DOUBLY], tmp_path / "m.pt", forget), pictured.pictures[0]
    with pytest.raises(InputError, match="--weights"):
        mmt_plugin.load(model).translate("a dog", picture)
    found = mmt_plugin.load(model, weights="random:1").translate_all(["a dog"], [picture])
    assert found == translator.translate_all(["a dog"], [picture])
    with pytest.raises(InputError, match="Give the same weights"):
        mmt_plugin.load(pictured.checkpoints[DOUBLY], weights="random:2").translate("a dog", picture)


def test_bad_input_is_refused(mmt, text_only, pictured, tmp_path):
    (lines := tmp_path / "in.txt").write_text("a dog\n")
    (tmp_path / "mac.txt").write_bytes(b"a dog\ra cat\r")
    picture = shutil.copy(pictured.pictures[0], tmp_path / "picture.png")
    diverged = edited(
        text_only, tmp_path / "nan.pt", lambda s: s["model"]["decoder.output_bias"].fill_(np.nan)
    )
    stock = edited(text_only, tmp_path / "stock.pt", lambda state: state.update(task_state={}))
    short = edited(text_only, tmp_path / "short.pt", lambda state: state["model"].popitem())
    cases = {
        "either one sentence": [text_only],
        "--image goes with one sentence": [text_only, "--input", lines, "--image", picture],
        "would be lost": [text_only, "--input", lines, "--output", lines],
        "picture.png is also an input": [text_only, "a dog", "--image", picture, "--plot", picture],
        "must end in .png": [text_only, "a dog", "--plot", "a.doc"],
        "mac.txt, line 1: a carriage return": [text_only, "--input", tmp_path / "mac.txt"],
        "over the limit of 20,000 tokens": [text_only, "a " * 20_001, "--pretokenized"],
        "not valid UTF-8": [text_only, "caf\udce9"],
        "Try --device cpu": [text_only, "a dog", "--device", "gpu"],
        "--image is missing": [pictured.checkpoints[DOUBLY], "a dog"],
        "no such file": [tmp_path / "gone.pt", "a dog"],
        "not a checkpoint": [lines, "a dog"],
        "diverged": [diverged, "a dog"],
        "--task multimodal_translation": [stock, "a dog"],
        "does not fit": [short, "a dog"],
    }
    for message, arguments in cases.items():
        result = mmt("translate", "--checkpoint", *arguments)
        assert (result.exit_code, result.stdout) == (2, ""), message
        assert message in result.stderr
    assert lines.read_text() == "a dog\n"


def test_n_best_lists(mmt, text_only):
    translator = mmt_plugin.load(text_only)
    ranked = translator.nbest("a dog", size=3)
    assert {found.text for found in ranked} == {"hund rot", "hund blau", "hund gelb"}
    assert scores(ranked) == sorted(scores(ranked), reverse=True)
    assert scores(ranked) == pytest.approx([translator.score("a dog", t.text) for t in ranked], abs=1e-5)
    command = ["translate", "--checkpoint", text_only, "--input", "-", "--nbest", 3]
    printed = [line.split("\t") for line in mmt(*command, input="\na dog\n").stdout.splitlines()]
    assert printed == [["1", "", ""], *(["2", f"{found.score:.4f}", found.text] for found in ranked)]
    empty, found = json.loads(mmt(*command, "--json", input="\na dog\n").stdout)["translations"]
    assert empty["nbest"] == []
    assert [line["text"] for line in found["nbest"]] == [t.text for t in ranked]
    assert found["text"] == ranked[0].text


def test_unlike_checkpoints_are_no_ensemble(trained, text_only, tmp_path):
    changes = {
        "target dictionary differs": lambda state: rename(state, "target", {"hund": "dogge"}),
        "translates de into en": lambda s: s["task_state"].update(source_language="de", target_language="en"),
        r"prepared differently \(lowercase\)": lambda s: s["task_state"]["preprocessing"].update(
            lowercase=False
        ),
        "another --mask-source": lambda s: s["task_state"].update(
            masking=Masking.parse("after:1").to_plain()
        ),
    }
    for message, change in changes.items():
        other = edited(text_only, tmp_path / "other.pt", change)
        with pytest.raises(InputError, match=f"other.pt.*{message}"):
            mmt_plugin.load([text_only, other])
    assert mmt_plugin.load([text_only, other], mask_source="none").translate("A cat").startswith("katze ")
    # A member without a record of its text follows the one that has it.
    (found,) = mmt_plugin.load(f"{text_only}:{trained('nmt_gru')}").translate_all(["A dog's"])
    assert found.source_tokens == ["a", "dog", "&apos;s"]


@pytest.mark.parametrize(("name", "separator"), [("test.tsv", "\t"), ("Test.CSV", ";")])
def test_a_table_with_a_header_gives_what_its_lines_give(mmt, pictured, tmp_path, name, separator):
    for colour in ("red", "blue"):
        Image.new("RGB", (40, 30), colour).save(tmp_path / f"{colour}.png")
    rows = [
        ["My test set"],
        ["Image", "German", "EN"],
        ["red.png", "x", "a dog"],
        [],
        ["blue.png", "y", "a cat"],
    ]
    text = "".join(separator.join(row) + "\r\n" for row in rows)
    (tmp_path / name).write_text(text, encoding="utf-8-sig")
    (tmp_path / "lines.tsv").write_text("a dog\tred.png\na cat\tblue.png\n")
    command = ["translate", "--checkpoint", pictured.checkpoints[DOUBLY], "--json", "--input"]
    table, lines = (json.loads(mmt(*command, tmp_path / file).stdout) for file in (name, "lines.tsv"))
    assert table == lines and len(table["translations"]) == 2
    (tmp_path / "blue.png").unlink()
    assert "line 5: blue.png: no such file" in mmt(*command, tmp_path / name).stderr


def test_a_checkpoint_remembers_that_pictures_may_be_missing(mmt, pictured, text_only, tmp_path):
    strict = pictured.checkpoints[DOUBLY]
    lenient = edited(strict, tmp_path / "m.pt", lambda s: s["task_state"].update(allow_missing_images=True))
    command = ["translate", "a dog", "--checkpoint", lenient]
    result = mmt(*command)
    assert result.stdout == mmt_plugin.load(strict, allow_missing_images=True).translate("a dog") + "\n"
    assert "Going on without" in result.stderr
    assert mmt(*command, "--checkpoint", text_only).exit_code == 0
    for flags in (["--no-allow-missing-images"], ["--checkpoint", strict]):
        assert "--image is missing. Give it" in mmt(*command, *flags).stderr


def test_a_wrong_path_is_reported_before_torch_is_imported(tmp_path):
    (tmp_path / "there").touch()
    commands = [
        "translate text --checkpoint gone --checkpoint there",
        "translate text --checkpoint there:gone",
        "translate text --checkpoint there --image gone",
        "translate --checkpoint there --input gone",
        "translate --checkpoint there --input there --images gone",
        "probe . --checkpoint gone",
        "probe gone --checkpoint there",
        "probe . --checkpoint there --reference gone",
        "contrast . --checkpoint gone",
        "contrast gone --checkpoint there",
        "contrast . --checkpoint there --images gone",
        "features extract --images . --list there --output new --like gone",
        "prepare --test there --output new --like gone",
        "export there gone --output new",
    ]
    program = """
import sys
from click.testing import CliRunner
import mmt_plugin.cli, mmt_plugin.errors
for command in sys.argv[1:]:
    result = CliRunner().invoke(mmt_plugin.cli.main, command)
    assert result.exit_code == 2 and "Error: gone" in result.stderr and "torch" not in sys.modules, command
try:
    mmt_plugin.load(["there", "gone"])
except mmt_plugin.errors.InputError as error:
    print(error, "torch" in sys.modules)
"""
    environment = os.environ | {"PYTHONPATH": str(Path(mmt_plugin.__file__).parents[1])}
    result = subprocess.run(
        [sys.executable, "-c", program, *commands],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert (result.stderr, result.stdout) == ("", "gone: no such file. Check the path. False\n")


def test_loading_leaves_the_random_generator_alone(text_only):
    before = torch.get_rng_state()
    mmt_plugin.load(text_only).translate("a dog")
    assert torch.equal(before, torch.get_rng_state())


def test_no_output_replaces_an_input_even_one_that_is_not_read(mmt, text_only, pictured, tmp_path):
    picture = shutil.copy(pictured.pictures[0], tmp_path / "picture.png")
    (words := tmp_path / "words.svg").write_text("dog\n")
    (lines := tmp_path / "in.tsv").write_text("a dog\tpicture.png\n")
    before = picture.read_bytes(), words.read_bytes()
    for arguments in (
        ["--input", lines, "--plot", picture],
        ["--input", lines, "--output", picture],
        ["a dog", "--mask-source", f"words:{words}", "--output", words],
        ["a dog", "--weights", words, "--output", words],
    ):
        assert "would be lost" in mmt("translate", "--checkpoint", text_only, *arguments).stderr
    translator = mmt_plugin.load(text_only, mask_source=f"words:{words}")
    (translation,) = translator.translate_all(["a dog"], [picture], attention=True)
    for path in (picture, words):
        with pytest.raises(InputError, match="would be lost"):
            translation.plot(path)
    assert (picture.read_bytes(), words.read_bytes()) == before


def test_a_start_token_is_left_out_as_fairseq_does(text_only, tmp_path):
    model = edited(
        text_only, tmp_path / "m.pt", lambda state: state["model"]["decoder.output_bias"][0].fill_(99)
    )
    for pretokenized in (False, True):
        assert mmt_plugin.load(model, pretokenized=pretokenized).translate("a dog", max_length=2) == ""
