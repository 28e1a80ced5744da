"""`mmt translate`, `probe` and `export` against fairseq's own programs."""

import json
import subprocess
import sys

import pytest

from mmt_plugin import load
from mmt_plugin.evaluation.metrics import chrf
from tests.forked import refusal, run
from tests.inference.checkpoints import make_pictured

DOUBLY = "doubly_attentive_gru"


@pytest.fixture(scope="module")
def pictured(toy, trained, tmp_path_factory):
    return make_pictured(toy, trained, tmp_path_factory.mktemp("pictured"))


@pytest.mark.parametrize(("arch", "beam"), [(DOUBLY, 1), ("vagnet_gru", 3)])
def test_jpegs_give_what_extracted_features_give(mmt, pictured, tmp_path, arch, beam):
    model, data, lines = tmp_path / "model.pt", pictured.toy.data, "\n".join(pictured.lines)
    mmt("export", pictured.checkpoints[arch], "--output", model, "--dictionaries", tmp_path / "dictionaries")
    generated = run("generate", data, "--path", model, "--beam", beam)
    assert len(generated.translations) == len(pictured.lines)

    flags = ["--checkpoint", pictured.checkpoints[arch], "--beam", beam, "--json"]
    found = json.loads(mmt("translate", *flags, "--input", "-", input=lines).stdout)["translations"]
    assert [line["text"] for line in found] == generated.translations
    assert [line["score"] for line in found] == pytest.approx(generated.scores, abs=1e-4)

    probed = json.loads(mmt("probe", data, *flags, "--trials", 1, "--shuffles", 1).stdout)
    expected = chrf(generated.translations, pictured.toy.text("test", "de")).value
    assert probed["conditions"][0]["right"]["chrf"] == expected

    batching = ["--buffer-size", 11, "--batch-size", 9, "-s", "en", "-t", "de"]
    typed = run(
        "interactive", tmp_path / "dictionaries", "--path", model, "--beam", beam, *batching, input=lines
    )
    assert typed.translations == generated.translations
    assert typed.scores == pytest.approx(generated.scores, abs=1e-4)


def test_an_ensembles_n_best_lists_and_scores_are_fairseqs(mmt, toy, trained):
    members = [trained(arch) for arch in ("transformer", "vagnet_gru", DOUBLY)]
    sources, features = toy.text("test", "en"), toy.data / "test.features.h5"
    command = ["generate", toy.data, "--path", ":".join(map(str, members))]
    generated = run(*command, "--beam", 4, "--nbest", 2)
    flags = [word for member in members for word in ("--checkpoint", member)]
    flags += ["--input", toy.folder / "test.en", "--image-features", features, "--beam", 4, "--nbest", 2]
    printed = [line.split("\t") for line in mmt("translate", *flags, "--pretokenized").stdout.splitlines()]
    assert [text for _, _, text in printed] == generated.translations
    assert [float(score) for _, score, _ in printed] == pytest.approx(generated.scores, abs=2e-4)

    model, references = load(members, pretokenized=True), [[line] for line in toy.text("test", "de")]
    scores = [score for (score,) in model.score_all(sources, references, image_features=features)]
    assert scores == pytest.approx(run(*command, "--score-reference").scores, abs=1e-5)
    first = model.translate_all(sources, image_features=features, attention=True)[0]
    assert first.attention.grounding is not None


def test_interactive_keeps_odd_lines_in_step(pictured):
    picture = pictured.pictures[0]
    lines = (
        f"\n\t{pictured.toy.folder}/x.jpg\na dog\t{picture}\na dog\na dog\tgone.jpg\n🐶 xyzzy\t{picture}\n"
    )
    command = ["interactive", pictured.toy.data, "--path", pictured.checkpoints[DOUBLY], "--buffer-size", 9]
    result = run(*command, "--allow-missing-images", "--mask-source", "after:9", input=lines)
    assert [source for (source,) in result.lines("S")] == ["", "", "a dog", "a dog", "a dog", "<unk> <unk>"]
    assert result.scores[2] != result.scores[3] == result.scores[4]
    assert "standard input, line 4: no picture" in refusal(*command, input=lines)


def test_interactive_reads_a_file_as_windows_saves_it(toy, trained, tmp_path):
    (tmp_path / "in").write_bytes("cat.jpg#0\ta cat\r\na dog\tdog#2.heic\r\na\rdog\r\n".encode("utf-16"))
    result = run(
        "interactive", toy.data, "--path", trained("imagination_gru"), "--input", tmp_path / "in", check=False
    )
    assert (result.lines("S"), result.status) == ([["a cat"], ["a dog"]], 2)
    assert "line 3: a carriage return" in result.stderr


def test_interactive_drops_the_picture_for_a_text_only_model(toy, trained):
    lines = "a cat there\tcat.jpg\na cat\tthere\n" + "a " * 2000
    result = run("interactive", toy.data, "--path", trained("imagination_gru"), input=lines, check=False)
    assert result.lines("S") == [["a cat there"]] * 2
    assert result.status == 2
    assert "line 3: 2,001 tokens" in result.stderr


def test_load_is_a_quiet_library_call(trained):
    program = """
import logging, sys
import mmt_plugin
assert "torch" not in sys.modules
hook, root = sys.excepthook, logging.getLogger()
print(mmt_plugin.load(sys.argv[1], pretokenized=True).translate("a cat").split()[0])
assert (root.level, root.handlers, root.manager.disable, sys.excepthook) == (logging.WARNING, [], 0, hook)
"""
    result = subprocess.run(
        [sys.executable, "-c", program, trained("nmt_gru")], capture_output=True, text=True
    )
    assert (result.stderr, result.stdout, result.returncode) == ("", "katze\n", 0)
