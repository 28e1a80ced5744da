import math
import shutil

import h5py
import numpy as np
import pytest
import torch
from fairseq.data import Dictionary

from tests.forked import refusal, run
from tests.inference.checkpoints import edited, rename
from tests.models.literal import Literal
from tests.toy import ARCHITECTURES, LINES, SMALL, write_features

# As if fairseq-fixed had just set its level, with hdf5plugin yet to be imported.
LOUD_IMPORT = """
import logging, sys
logging.getLogger().setLevel("DEBUG")
for name in [name for name in sys.modules if name.startswith("hdf5plugin")]: del sys.modules[name]
"""


def generate(toy, checkpoint, *flags):
    return run("generate", toy.data, "--path", checkpoint, *flags)


def literal_scores(arch, checkpoint, toy, translations, shift):
    """Each translation's score by the literal equations, with the picture of the line `shift` further on."""
    model = Literal(arch, torch.load(checkpoint, weights_only=True)["model"])
    english, german = (Dictionary.load(str(toy.data / f"dict.{language}.txt")) for language in ("en", "de"))
    with h5py.File(toy.data / "test.features.h5") as file:
        rows = np.roll(file["rows"], shift)
        pooled, regions = (torch.tensor(file[kind][()][rows]).float() for kind in ("global", "spatial"))
    for source, translation, v, a in zip(toy.text("test", "en"), translations, pooled, regions, strict=True):
        target = german.encode_line(translation).tolist()
        scores, _ = model.decode(english.encode_line(source).tolist(), [german.eos(), *target[:-1]], v, a)
        yield scores[range(len(target)), target].mean().item() / math.log(2)


@pytest.mark.parametrize(
    ("arch", "flags"),
    [
        ("vagnet_gru", []),
        (
            "doubly_attentive_gru",
            "--beam 1 --batch-size 8 --required-batch-size-multiple 8 --left-pad-source".split(),
        ),
        ("doubly_attentive_gru", "--beam 2 --max-tokens 30 --num-workers 2".split()),
    ],
)
def test_21_lines_give_21_translations_each_with_its_own_picture(toy, trained, arch, flags):
    result = generate(toy, trained(arch), *flags)
    assert len(result.translations) == LINES["test"] == 21
    own, others = (list(literal_scores(arch, trained(arch), toy, result.translations, n)) for n in (0, 1))
    assert result.scores == pytest.approx(own, abs=1e-4)
    assert result.scores != pytest.approx(others, abs=0.1)


def test_decoding_is_float32_unless_asked(toy, trained):
    default, exact, reduced = (
        generate(toy, trained("doubly_attentive_gru"), "--beam", 1, *flags)
        for flags in ([], ["--cpu-precision", "fp32"], ["--cpu-precision", "bf16"])
    )
    assert default.scores == exact.scores != reduced.scores
    assert default.translations == reduced.translations == toy.text("test", "de")


def test_models_that_translate_without_the_picture_need_no_features(toy, trained, tmp_path):
    result = generate(toy, trained("imagination_gru"), "--image-features", tmp_path / "nothing")
    assert [line.split()[:-1] for line in result.translations] == [
        line.split()[:-1] for line in toy.text("test", "de")
    ]
    assert "Warning" not in result.stderr


@pytest.mark.parametrize(
    ("arch", "flags"),
    [
        ("nmt_gru", ["--beam", 1]),
        ("selective_transformer", ["--beam", 5, "--nbest", 5]),
        (
            "vagnet_gru",
            ["--min-len", 4, "--max-len-b", 5, "--lenpen", 0.5, "--unkpen", -3, "--temperature", 2],
        ),
        ("doubly_attentive_gru", ["--max-len-b", 2, "--unnormalized"]),
        ("doubly_attentive_gru", ["--prefix-size", 1]),
    ],
)
def test_our_search_equals_the_stock_generator_in_any_batch(toy, trained, arch, flags):
    ours = generate(toy, trained(arch), "--beam", 3, *flags)
    stock = generate(toy, trained(arch), "--beam", 3, "--stock-generator", "--batch-size", 1, *flags)
    assert ours.translations == stock.translations
    assert ours.scores == pytest.approx(stock.scores, abs=1e-4)
    for (mine,), (theirs,) in zip(ours.lines("P"), stock.lines("P"), strict=True):
        assert list(map(float, mine.split())) == pytest.approx(list(map(float, theirs.split())), abs=1e-3)


def test_n_best_lists_alignments_and_reference_scores(toy, trained):
    checkpoint = trained("doubly_attentive_gru")
    result = generate(toy, checkpoint, "--beam", 7, "--nbest", 3, "--print-alignment")
    assert result.translations[::3] == toy.text("test", "de")
    assert all(len(set(result.translations[start : start + 3])) == 3 for start in range(0, 63, 3))
    assert len(result.lines("A")) == 63
    assert generate(toy, checkpoint, "--score-reference").scores == pytest.approx(
        result.scores[::3], abs=1e-4
    )


def test_an_ensemble_of_all_four_gets_both_kinds_of_features(toy, trained):
    ensemble = ":".join(str(trained(arch)) for arch in ARCHITECTURES)
    together = generate(toy, ensemble, "--score-reference").lines("P")
    alone = [generate(toy, trained(arch), "--score-reference").lines("P") for arch in ARCHITECTURES]
    for (line,), *members in zip(together, *alone, strict=True):
        mean = np.exp2(np.array([member.split() for (member,) in members], dtype=float)).mean(0)
        assert np.exp2(np.array(line.split(), dtype=float)) == pytest.approx(mean, abs=1e-3)
    nouns = [line.split()[0] for line in generate(toy, ensemble, "--beam", 3).translations]
    assert nouns == [line.split()[0] for line in toy.text("test", "de")]


def test_a_checkpoint_is_plain_data_with_all_that_translation_needs(toy, trained):
    allowed = torch.serialization.get_safe_globals()
    torch.serialization.clear_safe_globals()
    try:
        record = torch.load(trained("doubly_attentive_gru"), weights_only=True)["task_state"]
    finally:
        torch.serialization.add_safe_globals(allowed)
    assert record["format_version"] == 1
    words = [line.split()[0] for line in (toy.data / "dict.de.txt").read_text().splitlines()]
    assert record["target_dictionary"]["words"] == words
    assert record["features"] == {
        "kind": "spatial",
        "shape": [6, 5],
        "grid": [2, 3],
        "origin": {"backbone": "toy", "weights": "toy-weights", "preprocessing": "none"},
    }
    assert record["history"][-1]["bleu"] == 100


def test_a_line_without_a_picture(toy, trained, tmp_path):
    toy = toy.copy(tmp_path / "toy")
    with h5py.File(toy.data / "test.features.h5", "r+") as file:
        file["rows"][4] = -1
    message = refusal("generate", toy.data, "--path", trained("vagnet_gru"))
    assert "line 5" in message and "--allow-missing-images" in message
    translations = generate(toy, trained("doubly_attentive_gru"), "--allow-missing-images").translations
    references = toy.text("test", "de")
    assert translations[:4] + translations[5:] == references[:4] + references[5:]

    run(
        "train",
        toy.data,
        *SMALL,
        "--arch",
        "vagnet_gru",
        "--allow-missing-images",
        "--max-update",
        1,
        "--disable-validation",
        "--save-dir",
        tmp_path,
    )
    lenient = tmp_path / "checkpoint_last.pt"
    assert len(generate(toy, f"{lenient}:{trained('nmt_gru')}", "--beam", 1).translations) == 21
    assert "line 5" in refusal("generate", toy.data, "--path", f"{trained('vagnet_gru')}:{lenient}")


def test_a_model_is_not_run_in_the_other_direction(toy, trained, tmp_path):
    def turn(state):
        state["task_state"] |= {"source_language": "de", "target_language": "en"}

    model = edited(trained("nmt_gru"), tmp_path / "m.pt", turn)
    assert "Give -s de -t en" in refusal("generate", toy.data, "--path", model, "-s", "en", "-t", "de")


@pytest.mark.fairseq_version
def test_subwords_are_joined_unless_a_flag_says_otherwise(toy, trained, tmp_path):
    toy, pieces = toy.copy(tmp_path / "toy"), {"hier": "hier@@", "hund": "hund@@"}
    for word, piece in pieces.items():
        (toy.data / "dict.de.txt").write_text((toy.data / "dict.de.txt").read_text().replace(word, piece))
    model = edited(trained("nmt_gru"), tmp_path / "m.pt", lambda state: rename(state, "target", pieces))
    joined, split = generate(toy, model), generate(toy, model, "--post-process", "none")
    assert (
        joined.translations == [line.replace("@@ ", "") for line in split.translations] != split.translations
    )
    words = sum(len(line.split()) for line in joined.translations)
    assert f"syslen={words}," in joined.stdout.splitlines()[-1]

    typed = ["interactive", toy.data, "--path", model]
    assert "@@" not in run(*typed, input="a dog\n").translations[0]
    (tmp_path / "codes").write_text("#version: 0.2\nd o\ndo g</w>\n")
    for flags in (["--print-alignment"], ["--bpe", "subword_nmt", "--bpe-codes", tmp_path / "codes"]):
        assert run(*typed, *flags, input="a dog\n").translations[0].startswith("hund@@ ")


def test_three_lines_of_h5py_are_a_feature_file_of_unknown_origin(toy, trained, tmp_path):
    with h5py.File(toy.data / "test.features.h5") as ours, h5py.File(tmp_path / "test.h5", "w") as file:
        file["global"] = ours["global"][()][ours["rows"][()]].astype("float32")
    result = generate(toy, trained("vagnet_gru"), "--image-features", tmp_path / "{split}.h5")
    assert result.lines() == generate(toy, trained("vagnet_gru")).lines()
    assert "origin of the features" in result.output


def spoil_features(toy, fault):
    path = toy.data / "test.features.h5"
    english, german = toy.text("test", "en"), toy.text("test", "de")
    if fault == "missing":
        path.unlink()
    elif fault == "line count":
        shutil.copy(toy.data / "valid.features.h5", path)
    elif fault == "another split":
        write_features(path, toy.text("train", "en")[:21], german)
    elif fault == "other weights":
        write_features(path, english, german, weights="other-weights")
    else:
        with h5py.File(path, "r+") as file:
            pooled = file.pop("global")[()]
            if fault == "size":
                file["global"] = pooled[:, :4]
            elif fault.startswith("NaN"):
                pooled[17, 2] = float("nan")
                file["global"] = pooled


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("missing", ["no feature file", "mmt features extract"]),
        ("line count", ["13 lines", "21 lines"]),
        ("another split", ["another split", "Line "]),
        ("other weights", ["other-weights", "toy-weights"]),
        ("kind", ["no `global` features"]),
        ("size", ["size 4", "size 7"]),
        ("NaN", ["row 17", "NaN"]),
        ("NaN in a worker", ["row 17", "NaN"]),
    ],
)
def test_wrong_features_are_refused(toy, trained, tmp_path, fault, expected):
    toy = toy.copy(tmp_path / "toy")
    spoil_features(toy, fault)
    message = refusal(
        "generate", toy.data, "--path", trained("vagnet_gru"), "--num-workers", int("worker" in fault)
    )
    for part in ("test.features.h5", *expected):
        assert part in message


def test_other_dictionaries_are_refused(toy, trained, tmp_path):
    toy = toy.copy(tmp_path / "toy")
    lines = (toy.data / "dict.de.txt").read_text().splitlines(keepends=True)
    (toy.data / "dict.de.txt").write_text("".join([lines[0], lines[2], lines[1], *lines[3:]]))
    message = refusal("generate", toy.data, "--path", trained("nmt_gru"))
    for part in ("target dictionary", "line 2", str(trained("nmt_gru")), "--tgtdict"):
        assert part in message


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--gen-subset", "test2017"], "no split `test2017`"),
        (["--task", "translation"], "needs --task multimodal_translation"),
        (["--replace-unk"], "--replace-unknown"),
        (["--max-source-positions", 4], "over the limit"),
        (["--max-tokens", 3], "--max-tokens"),
        (["--mask-source", "colors"], "hides no word"),
    ],
)
def test_wrong_flags_are_refused(toy, trained, flags, expected):
    assert expected in refusal("generate", toy.data, "--path", trained("nmt_gru"), *flags)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_files_that_are_no_checkpoints_are_refused_and_not_unpickled(toy, trained, tmp_path):
    torch.save({"model": Trap(tmp_path / "sprung")}, tmp_path / "pickled.pt")
    (tmp_path / "cut.pt").write_bytes(trained("nmt_gru").read_bytes()[:5000])
    zeroed = bytearray(trained("nmt_gru").read_bytes())
    zeroed[len(zeroed) // 2 : len(zeroed) // 2 + 64] = bytes(64)
    (tmp_path / "zeroed.pt").write_bytes(zeroed)
    for name, expected in (
        ("zeroed.pt", "damaged"),
        ("pickled.pt", "plain data"),
        ("cut.pt", "damaged"),
        ("absent.pt", "no such file"),
    ):
        message = refusal("generate", toy.data, "--path", tmp_path / name)
        assert name in message and expected in message
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("stored", "ratio", "offset", "searches"),
    [
        (None, 2, 10, [["--beam", 1, "--sampling"]]),
        ({"ratio": 3.5, "offset": 1}, 3.5, 1, [["--beam", 1], ["--beam", 3, "--print-alignment"]]),
    ],
)
def test_a_model_that_never_ends_gets_one_limit_in_every_program(
    toy, trained, tmp_path, stored, ratio, offset, searches
):
    from mmt_plugin import load

    def never_end(state):
        state["model"]["decoder.output_bias"][[0, 2]] = -50
        del state["task_state"]["length_limit"]
        state["task_state"] |= {"length_limit": stored} if stored else {}

    checkpoint, sources = edited(trained("nmt_gru"), tmp_path / "a.pt", never_end), toy.text("test", "en")
    expected = [int(ratio * len(line.split()) + offset) for line in sources]
    for flags in searches:
        assert [len(line.split()) for line in generate(toy, checkpoint, *flags).translations] == expected
    assert [
        len(found.tokens) for found in load(checkpoint, pretokenized=True).translate_all(sources)
    ] == expected


def test_an_ensemble_of_a_masked_and_a_plain_model_is_refused(toy, trained, tmp_path):
    mask = {"format_version": 1, "spec": "after:1", "words": [], "keep": 1}
    masked = edited(
        trained("nmt_gru"), tmp_path / "a.pt", lambda state: state["task_state"].update(masking=mask)
    )
    for path in (f"{masked}:{trained('nmt_gru')}", f"{trained('nmt_gru')}:{masked}"):
        assert "another --mask-source" in refusal("generate", toy.data, "--path", path)


def test_libraries_log_no_debug_lines(toy, trained):
    result = run("generate", toy.data, "--path", trained("nmt_gru"), prelude=LOUD_IMPORT)
    assert "DEBUG" not in result.output
