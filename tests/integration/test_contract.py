"""What every architecture can do: ours, fairseq's, and the manual's examples in a user's own folder."""

import json
import shutil

import numpy as np
import pytest
import torch
from fairseq.models import ARCH_MODEL_REGISTRY

import mmt_plugin
import mmt_plugin.models
from mmt_plugin.errors import InputError
from mmt_plugin.training.criterion import Objective
from tests.forked import refusal, run
from tests.inference.checkpoints import edited
from tests.toy import EXTRAS, LINES, NOUNS, OF_THE_MANUAL, TRANSFORMERS, training_flags, write_vectors

OURS = [name for name, model in ARCH_MODEL_REGISTRY.items() if model.__module__.startswith("mmt_plugin.")]
STOCK = [pytest.param("transformer", marks=pytest.mark.fairseq_version), "lstm"]


def share_right(translations, references, position):
    """A line's first word is in its source, and only the picture shows its last."""
    pairs = zip(translations, references, strict=True)
    return np.mean([line.split()[position] == words[position] for line, words in pairs])


@pytest.mark.parametrize("arch", [*sorted(OURS), *STOCK, *OF_THE_MANUAL])
def test_an_architecture_works_in_every_command(arch, toy, trained, my_models, mmt, tmp_path):
    checkpoint, exported = trained(arch), tmp_path / "model.pt"
    user_dir = my_models if arch in OF_THE_MANUAL else None
    code = ["--user-dir", user_dir] if user_dir else []

    shutil.copy(checkpoint.with_name("checkpoint33.pt"), tmp_path)
    run("train", toy.data, *training_flags(arch), *code, "--save-dir", tmp_path)
    alone, resumed = (
        torch.load(path, weights_only=True) for path in (checkpoint, tmp_path / checkpoint.name)
    )
    torch.testing.assert_close(resumed["model"], alone["model"], atol=0, rtol=0)
    assert resumed["task_state"]["history"] == alone["task_state"]["history"]

    assert mmt("export", checkpoint, *code, "--output", exported).exit_code == 0
    assert str(toy.folder.parent).encode() not in exported.read_bytes()
    beam = 5 if arch in TRANSFORMERS else 1
    generated = run("generate", toy.data, *code, "--path", exported, "--beam", beam)
    references = [line.split() for line in toy.text("test", "de")]
    assert share_right(generated.translations, references, 0) > 0.7

    model = mmt_plugin.load(checkpoint, pretokenized=True, user_dir=user_dir)
    sources, features = toy.text("test", "en"), toy.data / "test.features.h5"
    found = model.translate_all(sources, image_features=features, attention=True)
    assert [line.text for line in found] == generated.translations
    assert [line.score for line in found] == pytest.approx(generated.scores, abs=1e-4)
    assert found[0].attention.source.shape == (len(found[0].tokens) + 1, len(sources[0].split()) + 1)
    assert (found[0].attention.grid == (2, 3)) == (arch in ("doubly_attentive_gru", "selective_transformer"))
    flags = ["--checkpoint", exported, *code, "--pretokenized", "--image-features", features, "--input", "-"]
    assert mmt("translate", *flags, input="\n".join(sources)).stdout.splitlines() == generated.translations

    flags = [
        "--checkpoint",
        exported,
        *code,
        "--shuffles",
        1,
        "--trials",
        99,
        "--mask-source",
        "none",
        "--json",
    ]
    probed = json.loads(mmt("probe", toy.data, *flags).stdout)
    colours = share_right(generated.translations, references, -1)
    assert probed["uses_picture"] == model.reads_pictures == (colours > 0.7)


def test_fairseqs_models_join_an_ensemble_with_one_that_reads_pictures(toy, trained):
    path = ":".join(str(trained(arch)) for arch in ("transformer", "doubly_attentive_gru", "lstm"))
    result = run("generate", toy.data, "--path", path, "--beam", 2)
    references = [line.split() for line in toy.text("test", "de")]
    assert share_right(result.translations, references, -1) > 0.7
    scored = run("generate", toy.data, "--path", path, "--score-reference")
    right = [line.split() == words for line, words in zip(result.translations, references, strict=True)]
    assert any(right) and np.array(scored.scores)[right] == pytest.approx(
        np.array(result.scores)[right], abs=1e-4
    )


def test_a_checkpoint_never_imports_code_by_itself(toy, trained, mmt, tmp_path):
    assert "--user-dir" in refusal("generate", toy.data, "--path", trained("picture_first_gru"))
    (tmp_path / "trap").mkdir()
    (tmp_path / "trap/__init__.py").write_text("raise SystemExit('imported')")

    def name_other_code(state):
        state["cfg"]["model"]["_name"], state["cfg"]["common"]["user_dir"] = "mine", str(tmp_path / "trap")

    model = edited(trained("nmt_gru"), tmp_path / "m.pt", name_other_code)
    for command in (
        ["translate", "--checkpoint", model, "a dog"],
        ["probe", toy.data, "--checkpoint", model],
        ["export", model, "--output", tmp_path / "out.pt"],
    ):
        result = mmt(*command)
        assert result.exit_code == 2 and "--user-dir" in result.stderr


@pytest.mark.fairseq_version
def test_a_stock_model_gets_our_vectors_masks_precision_and_guards(toy, tmp_path, mmt):
    vectors = write_vectors(tmp_path / "en.vec", ["a", *NOUNS, *EXTRAS], 16)
    flags = [
        toy.data,
        *training_flags("transformer"),
        "--max-update",
        1,
        "--lr",
        1e-6,
        "--mask-source",
        "after:2",
    ]
    first = [*flags, "--encoder-embed-path", tmp_path / "en.vec", "--save-dir", tmp_path]
    run("train", *first, "--cpu-precision", "bf16")
    state = torch.load(tmp_path / "checkpoint_last.pt", weights_only=True)
    row = state["model"]["encoder.embed_tokens.weight"][
        4 + state["task_state"]["source_dictionary"]["words"].index("a")
    ]
    assert row.numpy() == pytest.approx(vectors[0] / np.linalg.norm(vectors, axis=1).mean(), abs=1e-4)
    (tmp_path / "en.vec").unlink()
    message = refusal("train", *first, "--encoder-layers", 2, "--no-decoder-final-norm")
    assert "--encoder-layers was 1" in message and "--no-decoder-final-norm was" in message

    mmt("export", tmp_path / "checkpoint_last.pt", "--output", tmp_path / "model.pt")
    weights = torch.load(tmp_path / "model.pt", weights_only=True)["model"]
    assert weights["decoder.embed_tokens.weight"].is_set_to(weights["decoder.output_projection.weight"])
    exact, reduced = (
        run("generate", toy.data, "--path", tmp_path / "model.pt", "--beam", 1, "--cpu-precision", precision)
        for precision in ("fp32", "bf16")
    )
    assert len(exact.scores) == LINES["test"] and exact.scores != reduced.scores
    assert ["a cat <unk>"] in exact.lines("S")
    again = [
        "--task",
        "multimodal_translation",
        "--arch",
        "transformer",
        "--finetune-from-model",
        tmp_path / "model.pt",
    ]
    run("train", toy.data, *again, "--max-update", 1, "--lr", 1e-6, "--save-dir", tmp_path / "tuned")
    tuned = torch.load(tmp_path / "tuned/checkpoint_last.pt", weights_only=True)["model"]
    torch.testing.assert_close(tuned, weights, atol=1e-5, rtol=0)


def test_our_criterion_is_cross_entropy_for_a_stock_model(toy, trained):
    from mmt_plugin.checkpoint.reading import Checkpoint
    from mmt_plugin.inference.decoding import LoadedModel

    model = LoadedModel(Checkpoint.read(trained("transformer")), "cpu").network
    source, target = torch.tensor([[4, 5, 2], [1, 6, 2]]), torch.tensor([[5, 2, 1], [7, 8, 2]])
    inputs = {
        "src_tokens": source,
        "src_lengths": torch.tensor([3, 2]),
        "prev_output_tokens": target.roll(1, 1),
    }
    logits = model(**inputs)[0].transpose(1, 2)
    losses = model.losses(model, {"net_input": inputs, "target": target}, Objective(0.2))
    for found, smoothing in ((losses.translation, 0.2), (losses.nll, 0.0)):
        expected = torch.nn.functional.cross_entropy(
            logits, target, ignore_index=1, reduction="sum", label_smoothing=smoothing
        )
        torch.testing.assert_close(found, expected)


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ({"feature_kind": "spacial"}, "feature_kind is 'spacial'"),
        ({"feature_kind": "global"}, "take global_features"),
        (
            {"feature_kind": "global", "forward": lambda _, global_features, **more: 0},
            "Set translates_with_picture",
        ),
    ],
)
def test_a_slip_in_a_users_model_is_named_before_training(trained, monkeypatch, members, expected):
    monkeypatch.setitem(
        ARCH_MODEL_REGISTRY, "transformer", type("Mine", (ARCH_MODEL_REGISTRY["transformer"],), members)
    )
    with pytest.raises(InputError, match=expected):
        mmt_plugin.load(trained("transformer"))
