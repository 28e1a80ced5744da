import functools
import json

import h5py
import numpy as np
import pytest
import torch
from fairseq.data import Dictionary

from mmt_plugin.checkpoint.reading import Checkpoint
from mmt_plugin.checkpoint.record import Record
from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.metrics import chrf
from mmt_plugin.evaluation.significance import randomisation_p_value
from mmt_plugin.inference.decoding import LoadedModel
from mmt_plugin.inference.probe import probe, retrieval
from mmt_plugin.inference.probe.colors import HiddenColors
from mmt_plugin.inference.probe.findings import compare_runs
from mmt_plugin.text.masking import Masking
from tests.inference.checkpoints import edited
from tests.toy import COLOURS

QUICK = {"trials": 200, "shuffles": 3}


def colours_right(translations, references):
    return np.mean([a.split()[-1] == b.split()[-1] for a, b in zip(translations, references, strict=True)])


def test_a_model_that_reads_the_colour_from_the_picture_uses_it(toy, trained, tmp_path):
    findings = probe(toy.data, trained("doubly_attentive_gru"), masks=["after:1"], output=tmp_path, **QUICK)
    whole, masked = findings.conditions
    references = toy.text("test", "de")
    assert findings.uses_picture
    assert findings.verdict.startswith("The model uses the picture: ")
    assert colours_right(whole.right.translations[0], references) > 0.9
    assert all(colours_right(run, references) < 0.6 for run in whole.shuffled.translations)
    assert len(set(map(tuple, whole.shuffled.translations))) == 3
    assert whole.shuffled.scores["chrf"] == pytest.approx(
        np.mean([chrf(run, references).value for run in whole.shuffled.translations])
    )
    assert whole.none.changed > 0
    assert whole.hidden_colors == masked.hidden_colors == 21
    assert whole.shuffled.color_p_value < 0.01
    for outcome in (whole.right, whole.shuffled):
        expected = np.mean([colours_right(run, references) for run in outcome.translations])
        assert outcome.color_accuracy == pytest.approx(100 * expected)
    kept = {path.name: path.read_text().splitlines() for path in tmp_path.iterdir()}
    assert len(kept) == 10
    assert kept["whole.shuffled-2.txt"] == whole.shuffled.translations[1]
    assert [
        kept["whole.right.txt"],
        kept["after-1.none.txt"],
    ] == whole.right.translations + masked.none.translations
    with pytest.raises(InputError, match=r"after-1\.none\.txt is from another probe"):
        probe(toy.data, trained("doubly_attentive_gru"), masks=["none"], output=tmp_path, **QUICK)
    words = " ".join(toy.text("test", "en")).split()
    assert masked.hidden == pytest.approx(100 * (1 - len(references) / len(words)))
    assert masked.right.scores["chrf"] < whole.right.scores["chrf"]
    assert findings.retrieval is None


@pytest.mark.parametrize(
    ("arch", "reason"), [("nmt_gru", "never sees"), ("imagination_gru", "training only")]
)
def test_a_model_that_translates_from_text_alone_does_not(mmt, toy, trained, arch, reason):
    found = json.loads(
        mmt("probe", toy.data, "--checkpoint", trained(arch), "--split", "valid", "--json").stdout
    )
    assert (found["uses_picture"], found["translates_with_picture"], found["sentences"]) == (False, False, 13)
    assert found["verdict"].startswith("The model does not use the picture")
    assert reason in found["verdict"]
    whole = found["conditions"][0]
    assert whole["right"]["chrf"] == whole["shuffled"]["chrf"] == whole["none"]["chrf"] > 0
    assert whole["right"]["color_accuracy"] == whole["none"]["color_accuracy"] < 70
    assert whole["shuffled"]["p_values"] == {"bleu": 1, "chrf": 1, "meteor": None}
    assert (found["retrieval"] is None) == (arch == "nmt_gru")


def test_colour_accuracy_counts_the_colours_that_the_source_lacks():
    lines = [
        ("a red hat , a bl@@ ue car", "Ein roter Hut, ein blaues Auto.", "ein rot-weißer hut , ein auto"),
        ("a tan dog", "Ein hellbrauner Hund.", "ein brauner hund"),
        ("red and a red hat", "Rot und ein roter Hut.", "rot und ein hut"),
        ("a kite", "Ein gelber Drachen.", "ein <unk> drachen"),
    ]
    sources, references, translations = zip(*lines, strict=True)
    counted = {"none": (1, 0), "colors": (6, 50), "after:3": (3, 0)}
    for mask, (count, accuracy) in counted.items():
        masking = Masking.chosen(mask, "en", None)
        colors = HiddenColors([line.split() for line in sources], references, masking, ("en", "de"))
        found = colors.count, colors.accuracy(translations).value, colors.accuracy(references).value
        assert found == (count, accuracy, 100)


def test_the_p_value_of_colours_is_that_of_a_sign_test():
    # The right pictures name 7 colours that the wrong ones miss, and miss 1 that they name.
    right, wrong = ["rot"] * 7 + ["blau", "rot", "blau"], ["blau"] * 7 + ["rot", "rot", "blau"]
    colors = HiddenColors([["hat"]] * 10, ["rot"] * 10, None, ("en", "de"))
    test = functools.partial(randomisation_p_value, trials=20_000, groups=np.arange(10))
    first, shuffled, none = compare_runs([right, wrong, right], [{}] * 3, test, colors)
    assert (first.color_accuracy, first.color_p_value, none.color_p_value) == (80, None, 1)
    assert shuffled.color_p_value == pytest.approx(2 * (1 + 8) / 2**8, abs=0.005)


def test_an_ensemble_in_a_language_without_a_list_of_colours(mmt, toy, trained, tmp_path):
    toy = toy.copy(tmp_path / "toy")
    for path in toy.data.glob("*de.*"):
        path.rename(path.with_name(path.name.replace("de.", "es.")))
    flags = ["--trials", 1, "--shuffles", 1]
    for arch in ("nmt_gru", "vagnet_gru"):
        member = edited(
            trained(arch), tmp_path / arch, lambda s: s["task_state"].update(target_language="es")
        )
        flags += ["--checkpoint", member]
    printed = mmt("probe", toy.data, *flags).stdout
    assert printed.startswith("nmt_gru + vagnet_gru on 21 sentences")
    assert "There is no colour accuracy" in printed and "shuffles" in printed and "recall" not in printed


def test_a_low_length_penalty_shortens_translations(toy, trained):
    def words(lenpen):
        findings = probe(toy.data, trained("nmt_gru"), beam=8, lenpen=lenpen, masks="none", **QUICK)
        return sum(len(line.split()) for line in findings.conditions[0].right.translations[0])

    assert words(-30) < words(1)


def test_max_length_cuts_every_translation(toy, trained):
    findings = probe(toy.data, trained("doubly_attentive_gru"), max_length=1, **QUICK)
    outcomes = [outcome for c in findings.conditions for outcome in (c.right, c.shuffled, c.none)]
    assert {len(line.split()) for outcome in outcomes for run in outcome.translations for line in run} == {1}
    assert findings.settings["max_length"] == 1


def test_the_report_ends_with_the_verdict(mmt, toy, trained):
    lines = mmt("probe", toy.data, "--checkpoint", trained("vagnet_gru"), "--trials", 50).stdout.splitlines()
    assert lines[-1] == probe(toy.data, trained("vagnet_gru"), trials=50).verdict
    assert sum("% of 21 " in line for line in lines) == 3
    assert any(line.split()[:3] == ["recall@1", "recall@5", "recall@10"] for line in lines)


@pytest.mark.parametrize("arch", ["imagination_gru", "vagnet_gru"])
def test_retrieval_equals_ranking_one_pair_at_a_time(toy, trained, arch, monkeypatch):
    monkeypatch.setattr(retrieval, "SENTENCES_AT_ONCE", 5)
    monkeypatch.setattr(retrieval, "CANDIDATES_AT_ONCE", 8)
    model = LoadedModel(Checkpoint.read(trained(arch)), "cpu")
    with h5py.File(toy.data / "test.features.h5") as file:
        features, rows = torch.from_numpy(file["global"][()]), file["rows"][()]
    ranks = []
    for text, own in zip(toy.text("test", "en"), rows, strict=True):
        tokens = model.record.source_dictionary.encode_line(text, add_if_not_exist=False).long()[None]
        scores = [float(model.network.picture_scores(tokens, one[None])) for one in features]
        ranks.append(sum(score >= scores[own] for score in scores))
    found = probe(toy.data, trained(arch), masks=["none"], trials=1, shuffles=1).retrieval
    assert found.recall == pytest.approx({k: 100 * np.mean(np.array(ranks) <= k) for k in (1, 5, 10)})
    assert (found.pictures, found.median_rank, found.chance[10]) == (21, np.median(ranks), 100 * (10 / 21))


def test_scoring_all_pictures_alike_finds_none(toy, trained, tmp_path):
    blind = edited(
        trained("imagination_gru"), tmp_path / "m.pt", lambda s: s["model"]["imagine.weight"].zero_()
    )
    assert probe(toy.data, blind).retrieval.recall == {1: 0, 5: 0, 10: 0}


def test_features_elsewhere_or_absent(toy, trained, tmp_path, mmt):
    toy = toy.copy(tmp_path / "toy")
    (toy.data / "test.features.h5").rename(tmp_path / "test.h5")
    result = mmt("probe", toy.data, "--checkpoint", trained("imagination_gru"))
    assert result.exit_code == 0
    assert "retrieval is left out" in result.stderr
    assert probe(toy.data, trained("imagination_gru"), image_features=f"{tmp_path}/{{split}}.h5").retrieval
    with pytest.raises(InputError, match="no feature file"):
        probe(toy.data, trained("vagnet_gru"))


def test_lines_without_a_picture_stay_without(toy, trained, tmp_path):
    toy = toy.copy(tmp_path / "toy")
    with h5py.File(toy.data / "test.features.h5", "r+") as file:
        file["rows"][2:7] = -1
    with pytest.raises(InputError, match="--allow-missing-images"):
        probe(toy.data, trained("vagnet_gru"))
    findings = probe(toy.data, trained("vagnet_gru"), allow_missing_images=True, **QUICK)
    whole = findings.conditions[0]
    assert all(run[2:7] == whole.none.translations[0][2:7] for run in whole.shuffled.translations)
    assert (findings.retrieval.sentences, findings.retrieval.pictures) == (16, 16)
    with h5py.File(toy.data / "test.features.h5", "r+") as file:
        file["rows"][:] = 0
    with pytest.raises(InputError, match="fewer than two different pictures"):
        probe(toy.data, trained("vagnet_gru"))


def test_the_masking_of_training_comes_first(toy, trained, tmp_path):
    plain = Masking.parse("after:1").to_plain()
    masked = edited(trained("nmt_gru"), tmp_path / "m.pt", lambda s: s["task_state"].update(masking=plain))
    assert [condition.mask for condition in probe(toy.data, masked).conditions] == ["after:1", "none"]
    (words := tmp_path / "words.txt").write_text("DOG\n")
    conditions = probe(toy.data, trained("nmt_gru"), masks=["colors", f"words:{words}"]).conditions
    assert [condition.mask for condition in conditions] == ["none", f"words:{words}"]


def test_an_unknown_reference_word_matches_nothing(toy, trained, tmp_path):
    toy = toy.copy(tmp_path / "toy")
    binary = toy.data / "test.en-de.de.bin"
    tokens = np.fromfile(binary, dtype=np.uint16)
    np.where(tokens > 3, 3, tokens).astype(np.uint16).tofile(binary)

    def say_unknown(state):
        state["model"]["decoder.output_bias"][3] = 1000

    model = edited(trained("nmt_gru"), tmp_path / "m.pt", say_unknown)
    right = probe(toy.data, model, masks=["none"]).conditions[0].right
    assert right.translations[0][0].startswith("<unk> <unk>")
    assert right.scores == {"bleu": 0, "chrf": 0}


def test_references_from_a_file(toy, trained, tmp_path):
    lines, path, checkpoint = toy.text("test", "de"), tmp_path / "test.de", trained("nmt_gru")
    path.write_bytes(("\ufeff" + "\r\n".join(lines) + "\r\n\r\n").encode())
    expected = probe(toy.data, checkpoint).as_dict()
    assert probe(toy.data, checkpoint, reference=path).as_dict() == expected

    wrong = {
        "has 20 lines, but the split `test` has 21": lines[1:],
        "other sentences": toy.text("test", "en"),
        "capital letters": [line.title() for line in lines],
    }
    for message, text in wrong.items():
        (tmp_path / "wrong.de").write_text("\n".join(text))
        with pytest.raises(InputError, match=message):
            probe(toy.data, checkpoint, reference=tmp_path / "wrong.de")

    toy = toy.copy(tmp_path / "toy")
    for target in toy.data.glob("test.en-de.de.*"):
        target.unlink()
    assert probe(toy.data, checkpoint, reference=path).as_dict() == expected
    with pytest.raises(InputError, match="no target side"):
        probe(toy.data, checkpoint)


def test_a_sentencepiece_model_is_scored_against_raw_text_as_mmt_score_does(mmt, toy, trained, tmp_path):
    toy = toy.copy(tmp_path / "toy")
    dictionary = toy.data / "dict.de.txt"
    words = [line.split() for line in dictionary.read_text().splitlines()]
    pieces = {word: f"▁{word}." if word in COLOURS else f"▁{word}" for word, _ in words}
    dictionary.write_text("".join(f"{pieces[word]} {count}\n" for word, count in words))

    def split(state):
        record = Record.from_plain(state["task_state"], "")
        record.target_dictionary = Dictionary.load(str(dictionary))
        state["task_state"] = record.to_plain()

    model, reference, output = (
        edited(trained("nmt_gru"), tmp_path / "m.pt", split),
        tmp_path / "ref",
        tmp_path / "out",
    )
    reference.write_text("".join(f"{line}.\n" for line in toy.text("test", "de")))
    for options in ([], ["--tokenize", "char", "--lowercase"]):
        found = json.loads(
            mmt("probe", toy.data, "--checkpoint", model, "--reference", reference, "--json", *options).stdout
        )
        output.write_text("\n".join(probe(toy.data, model).conditions[0].right.translations[0]))
        scored = json.loads(mmt("score", output, "--reference", reference, "--json", *options).stdout)
        assert found["signatures"] == scored["signatures"] and "tok:none" not in scored["signatures"]["bleu"]
        assert found["conditions"][0]["right"]["bleu"] == scored["systems"][0]["bleu"] > 0


@pytest.mark.parametrize("setting", ["beam", "max_length", "shuffles", "trials"])
def test_settings_are_checked_before_anything_is_read(setting):
    with pytest.raises(InputError, match=f"--{setting.replace('_', '-')} is 0"):
        probe("no data", "no checkpoint", **{setting: 0})


def test_other_data_is_refused(mmt, toy, trained, tmp_path):
    other = toy.copy(tmp_path / "toy")
    dictionary = other.data / "dict.de.txt"
    dictionary.write_text(dictionary.read_text().replace(COLOURS[0], "grün"))
    cases = {
        "does not suit": [other.data],
        "no such folder": [tmp_path / "nowhere"],
        "no split `dev`": [toy.data, "--split", "dev"],
        "not a mask": [toy.data, "--mask-source", "nouns"],
    }
    for message, arguments in cases.items():
        result = mmt("probe", *arguments, "--checkpoint", trained("nmt_gru"))
        assert (result.exit_code, result.stdout) == (2, "")
        assert message in result.stderr
