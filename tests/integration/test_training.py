import json
import re
import shutil

import h5py
import numpy as np
import pytest
import sacrebleu
import torch

from tests.forked import PLUGIN, refusal, run
from tests.toy import COLOURS, EXTRAS, LINES, NOUNS, SMALL, Toy, binarise, write_features, write_vectors

QUICK = ["--lr", 0.03, "--dropout", 0, "--cpu-precision", "fp32"]


def train(data, folder, *flags, arch="nmt_gru", **options):
    return run("train", data, "--arch", arch, *SMALL, *QUICK, "--save-dir", folder, *flags, **options)


def last(folder):
    return torch.load(folder / "checkpoint_last.pt", weights_only=True)


def history(folder):
    return json.loads((folder / "history.json").read_text())["validations"]


def test_the_two_plain_commands_at_the_papers_size(toy, tmp_path):
    shutil.copytree(toy.data, tmp_path / "data-bin")
    (tmp_path / "mmt_plugin").symlink_to(PLUGIN)
    write_vectors(tmp_path / "en.vec", ["a", *NOUNS, *EXTRAS], 300)
    write_vectors(tmp_path / "de.vec", [*NOUNS.values(), *EXTRAS.values(), "rot", "blau", "gelb"], 300)
    line = "data-bin --user-dir mmt_plugin --arch vagnet_gru"
    line += " --encoder-embed-path en.vec --decoder-embed-path de.vec"
    result = run("train", *line.split(), cwd=tmp_path)
    assert "early stop" in result.output
    assert not re.search("DEBUG|Warning|WARNING", result.output)
    assert "visual_loss" in result.output
    saved = sorted(path.name for path in (tmp_path / "checkpoints").iterdir())
    assert saved == ["checkpoint_best.pt", "checkpoint_last.pt", "history.json"]

    for language in ("en", "de"):
        (tmp_path / f"{language}.vec").unlink()
    line = "data-bin --user-dir mmt_plugin --path checkpoints/checkpoint_best.pt --beam 1"
    assert len(run("generate", *line.split(), cwd=tmp_path).translations) == LINES["test"]


def test_validation_bleu_is_the_reported_one_with_subwords_joined(tmp_path, toy):
    pieces = Toy(tmp_path)
    for split in LINES:
        for language in ("en", "de"):
            lines = toy.text(split, language)
            if split == "valid" and language == "de":
                lines[0] += " zz"
            (tmp_path / f"{split}.{language}").write_text(
                "".join(re.sub(r"\b(\w\w)(\w\w+)", r"\1@@ \2", f"{line} x , y.") + "\n" for line in lines)
            )
    binarise(tmp_path, pieces.data)
    train(pieces.data, tmp_path, "--max-epoch", 10, "--validate-interval", 10, "--eval-bleu-args", "{}")
    flags = ["--path", tmp_path / "checkpoint_last.pt", "--gen-subset", "valid", "--beam", 1, "--remove-bpe"]
    references = [line.replace("@@ ", "") for line in pieces.text("valid", "de")]
    bleu = sacrebleu.corpus_bleu(
        run("generate", pieces.data, *flags).translations, [references], tokenize="none"
    )
    assert 10 < bleu.score < 100
    assert history(tmp_path)[-1]["bleu"] == pytest.approx(bleu.score, abs=0.006)


@pytest.mark.parametrize("frozen", [True, False])
def test_embeddings_start_from_the_files(toy, tmp_path, frozen):
    source = write_vectors(tmp_path / "en.vec", ["a", *NOUNS, *EXTRAS], 12)
    target = write_vectors(tmp_path / "de.vec", ["unused", *NOUNS.values(), *COLOURS, "hier"], 14)
    source /= np.linalg.norm(source, axis=1).mean()
    target /= np.linalg.norm(target[1:], axis=1).mean()
    flags = ["--encoder-embed-path", tmp_path / "en.vec", "--decoder-embed-path", tmp_path / "de.vec"]
    flags += ["--encoder-freeze-embed", "--decoder-freeze-embed", "--weight-decay", 0.1] * frozen
    train(toy.data, tmp_path, *flags, "--max-update", 1, "--lr", 0.001)
    state = last(tmp_path)
    for side, name, word, vector in (
        ("encoder", "source", "dog", source[1]),
        ("decoder", "target", "hund", target[1]),
    ):
        row = 4 + state["task_state"][f"{name}_dictionary"]["words"].index(word)
        moved = np.abs(state["model"][f"{side}.embed_tokens.weight"][row].numpy() - vector).max()
        assert moved < 1e-6 if frozen else 1e-4 < moved < 2e-3


def test_update_freq_equals_a_larger_batch_and_workers_change_nothing(toy, tmp_path):
    train(toy.data, tmp_path / "whole", "--batch-size", 93, "--max-update", 2, "--lr", 1e-3)
    flags = ["--batch-size", 31, "--update-freq", 3, "--num-workers", 2, "--max-update", 2, "--lr", 1e-3]
    train(toy.data, tmp_path / "parts", *flags)
    torch.testing.assert_close(
        last(tmp_path / "parts")["model"], last(tmp_path / "whole")["model"], atol=1e-4, rtol=0
    )


def test_features_follow_joined_splits_and_rotating_folders(toy, tmp_path):
    other = Toy(tmp_path / "other")
    other.folder.mkdir()
    for split in LINES:
        for language in ("en", "de"):
            (other.folder / f"{split}.{language}").write_text(
                "\n".join(toy.text(split, language)[:2:-1]) + "\n"
            )
    binarise(
        other.folder, other.data, "--srcdict", toy.data / "dict.en.txt", "--tgtdict", toy.data / "dict.de.txt"
    )
    write_features(
        other.data / "train.features.h5", other.text("train", "en"), other.text("train", "de"), seed=1
    )
    joined = toy.copy(tmp_path / "joined")
    for path in other.data.glob("train.en-de.*"):
        shutil.copy(path, joined.data / path.name.replace("train", "train1"))
    flags = ["--arch", "doubly_attentive_gru", *SMALL, "--save-dir", tmp_path / "run"]
    assert "train1.features.h5" in refusal("train", joined.data, *flags)

    shutil.copy(other.data / "train.features.h5", joined.data / "train1.features.h5")
    flags = ["--max-epoch", 12, "--validate-interval", 12, "--upsample-primary", 2]
    train(f"{joined.data}:{other.data}", tmp_path / "run", *flags, arch="doubly_attentive_gru")
    assert history(tmp_path / "run")[-1]["bleu"] == 100


def test_masking_in_training_is_remembered(toy, tmp_path):
    train(toy.data, tmp_path, "--mask-source", "after:1", "--max-update", 1)
    flags = [toy.data, "--path", tmp_path / "checkpoint_last.pt", "--beam", 1, "--max-len-b", 3]
    sources = toy.text("test", "en")
    assert run("generate", *flags).lines("S") == [["a" + " <unk>" * line.count(" ")] for line in sources]
    assert run("generate", *flags, "--mask-source", "none").lines("S") == [[line] for line in sources]


@pytest.mark.fairseq_version
def test_without_validation_imagination_and_vagnet_need_training_features_only(toy, tmp_path):
    toy = toy.copy(tmp_path / "toy")
    (toy.data / "valid.features.h5").unlink()
    train(toy.data, tmp_path / "a", "--max-epoch", 1, arch="imagination_gru")
    train(toy.data, tmp_path / "b", "--max-epoch", 1, "--disable-validation", arch="vagnet_gru")
    assert (len(history(tmp_path / "a")), len(history(tmp_path / "b"))) == (1, 0)


def test_fairseqs_own_criterion_optimiser_and_schedule(toy, tmp_path):
    flags = (
        "--criterion label_smoothed_cross_entropy --label-smoothing 0.1 --optimizer adam --lr-scheduler fixed"
    )
    result = train(
        toy.data, tmp_path, *flags.split(), "--max-epoch", 2, "--keep-last-epochs", 1, arch="vagnet_gru"
    )
    assert "visual_loss" in result.output and "WARNING" not in result.output
    assert history(tmp_path)[1]["loss"] < history(tmp_path)[0]["loss"]
    assert [path.name for path in tmp_path.glob("checkpoint?.pt")] == ["checkpoint2.pt"]


def test_a_stock_architecture_is_as_without_the_plugin(toy, tmp_path):
    flags = (
        "--arch lstm --encoder-embed-dim 8 --decoder-embed-dim 8 --decoder-out-embed-dim 8 --optimizer adam "
    )
    flags = [
        *flags.split(),
        "--lr",
        0.01,
        "--batch-size",
        8,
        "--max-epoch",
        1,
        "--eval-bleu",
        "--num-workers",
        0,
    ]
    flags += ["--eval-bleu-args", '{"max_len_b": 4}']
    (tmp_path / "no_plugin").mkdir()
    run("train", toy.data, *flags, "--save-dir", tmp_path / "a")
    run("train", toy.data, *flags, "--save-dir", tmp_path / "b", "--user-dir", tmp_path / "no_plugin")
    with_plugin, without = (
        torch.load(tmp_path / name / "checkpoint1.pt", weights_only=False) for name in "ab"
    )
    torch.testing.assert_close(with_plugin["model"], without["model"], atol=0, rtol=0)
    assert with_plugin["cfg"]["optimization"] == without["cfg"]["optimization"]
    flags = [
        "--path",
        tmp_path / "a" / "checkpoint1.pt",
        "--required-batch-size-multiple",
        1,
        "--max-len-b",
        4,
    ]
    assert len(run("generate", toy.data, *flags).translations) == LINES["test"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--image-features", "nowhere/{split}.h5"], "no feature file nowhere/train.h5"),
        (["--image-features", "{data}/test.features.h5"], "21 lines, but the split `valid` has 13"),
        (["--encoder-embed-path", "absent.vec"], "absent.vec: no such file"),
        (["--decoder-embed-path", "wide.vec"], "wide.vec"),
        (["--restore-file", "absent.pt"], "no such checkpoint"),
        (["--disable-validation"], "--max-epoch or --max-update"),
        (["--bf16"], "--cpu-precision bf16"),
        (["--fp16", "--cpu"], "needs a GPU"),
        (["--num-batch-buckets", 2], "--num-batch-buckets"),
        (["--criterion", "nat_loss"], "--visual-loss-weight 0"),
        (["--mask-source", "colors"], "hides no word"),
        (["--distributed-world-size", 2, "--cpu"], "needs as many GPUs"),
        (["--best-checkpoint-metric", "meteor"], "Use one of bleu"),
        (["--dropout", 1], "--dropout"),
        (["--arch", "transformer_lm", "--task", "multimodal_translation"], "not an encoder-decoder"),
        (["--max-tokens", 4], "over the limit"),
    ],
)
def test_bad_input_stops_before_training(toy, tmp_path, flags, expected):
    write_vectors(tmp_path / "wide.vec", list(NOUNS.values()), 301)
    assert expected in refusal("train", toy.data, "--arch", "vagnet_gru", *flags, cwd=tmp_path)
    assert not list(tmp_path.glob("checkpoints/*"))


def test_splits_with_features_from_other_weights_stop_before_training(toy, tmp_path):
    toy = toy.copy(tmp_path / "toy")
    write_features(
        toy.data / "valid.features.h5", toy.text("valid", "en"), toy.text("valid", "de"), weights="others"
    )
    message = refusal("train", toy.data, "--arch", "doubly_attentive_gru", *SMALL)
    assert "others" in message and "toy-weights" in message


def test_a_nan_in_the_training_features_names_its_row(toy, tmp_path):
    toy = toy.copy(tmp_path / "toy")
    with h5py.File(toy.data / "train.features.h5", "r+") as file:
        file["spatial"][58, 3, 1] = np.nan
    assert "row 58" in refusal("train", toy.data, "--arch", "doubly_attentive_gru", *SMALL)


@pytest.mark.fairseq_version
def test_fairseq_validate_gives_the_logged_scores_also_on_the_training_split(toy, tmp_path):
    (tmp_path / "list").write_text("dog\n")
    train(
        toy.data,
        tmp_path,
        "--max-epoch",
        2,
        "--valid-subset",
        "train",
        "--mask-source",
        f"words:{tmp_path}/list",
        arch="doubly_attentive_gru",
    )
    (tmp_path / "list").unlink()
    assert [entry["epoch"] for entry in history(tmp_path)] == [1, 2]
    result = run("validate", toy.data, "--path", tmp_path / "checkpoint_last.pt", "--valid-subset", "train")
    assert float(re.findall(r"bleu ([\d.]+)", result.output)[-1]) == history(tmp_path)[-1]["bleu"]
    loss = float(re.findall(r"nll_loss ([\d.]+)", result.output)[-1])
    assert loss == pytest.approx(history(tmp_path)[-1]["nll_loss"], abs=2e-4)


def test_fairseqs_criterion_trains_the_visual_loss_as_ours_does(toy, tmp_path):
    flags = ["--max-update", 3, "--visual-loss-weight", 5, "--lr", 0.001]
    train(toy.data, tmp_path / "ours", *flags, arch="vagnet_gru")
    train(
        toy.data, tmp_path / "stock", *flags, "--criterion", "label_smoothed_cross_entropy", arch="vagnet_gru"
    )
    ours, stock = (last(tmp_path / name)["model"] for name in ("ours", "stock"))
    torch.testing.assert_close(stock, ours, atol=1e-4, rtol=0)
    expected = history(tmp_path / "ours")[0]["visual_loss"]
    assert history(tmp_path / "stock")[0]["visual_loss"] == pytest.approx(expected, abs=2e-4)


def rewritten(toy, folder, source=str, target=str):
    """The toy's text with each line changed, binarised."""
    for split in LINES:
        for language, change in (("en", source), ("de", target)):
            lines = map(change, toy.text(split, language))
            (folder / f"{split}.{language}").write_text("\n".join(lines) + "\n")
    binarise(folder, folder / "data-bin")
    return folder / "data-bin"


JAPANESE = {
    "hund": "小さな 犬が",
    "katze": "白い 猫が",
    "boot": "大きな 船が",
    "haus": "古い 家が",
    "baum": "高い 木が",
}


@pytest.mark.parametrize(
    "target",
    [lambda line: f"▁{JAPANESE[line.split()[0]]} 海辺で 静かに 待って いる 。", lambda line: line.split()[0]],
    ids=["without spaces", "one word"],
)
def test_validation_bleu_moves_whatever_the_targets_are_like(toy, tmp_path, target):
    train(rewritten(toy, tmp_path, target=target), tmp_path, "--max-epoch", 8, "--validate-interval", 8)
    assert history(tmp_path)[-1]["bleu"] > 60


def test_long_targets_are_not_cut(toy, tmp_path):
    data = rewritten(toy, tmp_path, target=lambda line: " ".join(f"w{n}" for n in range(30)))
    train(data, tmp_path, "--max-epoch", 6, "--validate-interval", 6)
    assert history(tmp_path)[-1]["bleu"] == 100
    translations = run("generate", data, "--path", tmp_path / "checkpoint_last.pt", "--beam", 1).translations
    assert {len(line.split()) for line in translations} == {30}


def test_a_hidden_word_is_one_unknown_however_many_subwords_it_has(toy, tmp_path, mmt):
    data = rewritten(toy, tmp_path, source=lambda line: re.sub(r"(\w)(?=\w)", r"\1@@ ", line))
    train(data, tmp_path, "--mask-source", "after:1", "--max-update", 1)
    checkpoint = tmp_path / "checkpoint_last.pt"
    expected = [["a" + " <unk>" * line.count(" ")] for line in toy.text("test", "en")]
    assert run("generate", data, "--path", checkpoint, "--beam", 1).lines("S") == expected
    flags = ["--pretokenized", "--json", "--replace-unknown"]
    result = mmt("translate", "--checkpoint", checkpoint, *flags, "a d@@ o@@ g h@@ e@@ r@@ e")
    assert json.loads(result.stdout)["translations"][0]["source_tokens"] == ["a", "dog", "here"]


def test_a_preprocessing_record_that_contradicts_the_text_is_refused(toy, tmp_path):
    data = rewritten(toy, tmp_path, source=lambda line: f"{line.capitalize()} today's walk.")
    (data / "preprocessing.json").write_text("{}")
    message = refusal("train", data, "--arch", "nmt_gru", *SMALL)
    for part in ('"lowercase" must be false', '"tokenizer" must be "none"', '"escape" must be false'):
        assert part in message
    (data / "preprocessing.json").write_text('{"target_language": "fr"}')
    assert "is for en and fr" in refusal("train", data, "--arch", "nmt_gru", *SMALL)


def test_ctrl_c_is_one_message(toy, tmp_path):
    prelude = "import signal, fairseq.trainer as t; t.Trainer.train_step = lambda *_: signal.raise_signal(2)"
    prelude += "; signal.signal(2, signal.default_int_handler)"
    result = train(toy.data, tmp_path, prelude=prelude, check=False)
    assert (result.status, result.stderr.strip()[-12:]) == (130, "Interrupted.")
    assert "Traceback" not in result.output
