import base64
import json

import pytest
import torch

import mmt_plugin
from mmt_plugin.checkpoint.reading import Checkpoint
from mmt_plugin.errors import InputError
from mmt_plugin.features.origin import Origin
from mmt_plugin.inference.export import export_checkpoint, export_dictionaries
from mmt_plugin.text.masking import Masking
from mmt_plugin.text.subwords import SubwordModel
from tests.inference.checkpoints import edited, with_preprocessing


def weights(path):
    return Checkpoint.read(path).weights


def test_an_export_translates_alike_and_is_small(mmt, text_only, tmp_path):
    result = mmt("export", text_only, "--output", tmp_path / "model.pt", "--json")
    assert json.loads(result.stdout)["checkpoint"]["size"] == (tmp_path / "model.pt").stat().st_size
    assert (tmp_path / "model.pt").stat().st_size < text_only.stat().st_size / 2
    assert "last_optimizer_state" not in Checkpoint.read(tmp_path / "model.pt").state
    texts = ["A dog.", "a cat there now"]
    original, exported = (
        mmt_plugin.load(path).translate_all(texts) for path in (text_only, tmp_path / "model.pt")
    )
    assert original == exported
    export_checkpoint([tmp_path / "model.pt"], tmp_path / "again.pt")
    assert (tmp_path / "again.pt").read_bytes() == (tmp_path / "model.pt").read_bytes()
    export_checkpoint([text_only], tmp_path / "half.pt", half=True)
    assert {values.dtype for values in weights(tmp_path / "half.pt").values()} == {torch.float16}
    assert mmt_plugin.load(tmp_path / "half.pt").translate(texts[1]) == original[1].text


def test_no_local_path_is_left(toy, trained, tmp_path):
    def add_paths(state):
        state["cfg"]["model"].update(encoder_embed_path="/secret/en.vec", decoder_embed_path="secret.vec")
        state["cfg"]["task"].update(image_features="/secret/{split}.h5", mask_source="words:secret.txt")
        state["task_state"]["masking"] = Masking("words:secret.txt", frozenset(["dog"])).to_plain()
        state["task_state"]["features"]["origin"]["weights"] = "/secret/resnet.pth"

    model = edited(trained("vagnet_gru"), tmp_path / "m.pt", add_paths)
    content = export_checkpoint([model], tmp_path / "secret.pt").path.read_bytes()
    for path in ("secret", toy.folder.name, trained("vagnet_gru").parent.name, "/mmt_plugin"):
        assert path.encode() in model.read_bytes()
        assert path.encode() not in content
    record = Checkpoint.read(tmp_path / "secret.pt").record
    assert (record.masking.words, record.features.origin) == ({"dog"}, Origin("toy", None, "none"))


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        *((name, True) for name in ("timm/resnet50.a1_in1k", "IMAGENET1K_V1", "https://example.org/a/b.pth")),
        *((name, False) for name in ("~/w", "../w", r"C:\w", "models/w.pth", "a/b/c", "from /home/w")),
    ],
)
def test_an_origin_is_kept_unless_it_is_a_path(trained, tmp_path, name, kept):
    model = edited(
        trained("vagnet_gru"),
        tmp_path / "m.pt",
        lambda s: s["task_state"]["features"]["origin"].update(weights=name),
    )
    exported = export_checkpoint([model], tmp_path / "out.pt").path
    assert Checkpoint.read(exported).record.features.origin.weights == (name if kept else None)


def test_a_sentencepiece_model_forgets_where_it_was_trained(toy, trained, tmp_path):
    sentencepiece = pytest.importorskip("sentencepiece")
    (tmp_path / "secret.tsv").write_text("41\t61\n")
    sentencepiece.SentencePieceTrainer.train(
        input=str(toy.folder / "train.en"),
        model_prefix=str(tmp_path / "secret"),
        normalization_rule_tsv=str(tmp_path / "secret.tsv"),
        vocab_size=22,
        num_threads=1,
        minloglevel=2,
    )
    before = SubwordModel("sentencepiece", (tmp_path / "secret.model").read_bytes())
    model = with_preprocessing(trained("nmt_gru"), tmp_path / "m.pt", subwords=before)
    exported = Checkpoint.read(export_checkpoint([model], tmp_path / "out.pt").path)
    stored = base64.b64decode(exported.state["task_state"]["preprocessing"]["subwords"]["content"])
    for path in (b"secret", b"train.en"):
        assert path in before.content
        assert path not in stored
    text = "A dog here, a zebra there"
    assert exported.record.preprocessing.subwords.splitter()(text) == before.splitter()(text)


def test_several_checkpoints_are_averaged(mmt, text_only, tmp_path):
    def shifted(by, seed):
        def change(state):
            state["model"] = {name: values + by for name, values in state["model"].items()}
            state["cfg"]["common"]["seed"] = seed

        return edited(text_only, tmp_path / f"{by}.pt", change)

    result = mmt("export", text_only, shifted(1, 1), shifted(5, 1), "--output", tmp_path / "mean.pt")
    assert "the mean of 3 checkpoints" in result.stdout
    assert result.stderr == ""
    expected = {name: values + 2 for name, values in weights(text_only).items()}
    torch.testing.assert_close(weights(tmp_path / "mean.pt"), expected)
    result = mmt("export", text_only, shifted(3, 2), "--output", tmp_path / "mean.pt")
    assert result.exit_code == 2 and "--seed was 1" in result.stderr


def test_what_can_not_be_exported_is_refused(mmt, trained, text_only, tmp_path):
    def changed(name, change):
        return edited(text_only, tmp_path / name, change)

    output = ["--output", tmp_path / "out.pt"]
    reordered = changed("a.pt", lambda state: state["task_state"]["target_dictionary"]["words"].reverse())
    untied = changed("b.pt", lambda state: state["model"].update({"decoder.output.weight": torch.ones(2, 3)}))
    other_run = changed("d.pt", lambda state: state["task_state"]["history"][0].update(loss=9.0))
    huge = changed("c.pt", lambda state: state["model"]["decoder.output_bias"].fill_(1e6))
    cases = {
        "--arch was nmt_gru and is now vagnet_gru": [text_only, trained("vagnet_gru"), *output],
        "target dictionary differs": [text_only, reordered, *output],
        "decoder.output.weight differs": [text_only, untied, *output],
        "histories differ": [text_only, other_run, *output],
        "overflows float16": [huge, "--half", *output],
        "is also an input": [huge, "--output", huge],
        "--output": [text_only],
    }
    for message, arguments in cases.items():
        result = mmt("export", *arguments)
        assert result.exit_code == 2
        assert message in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.pt", "b.pt", "c.pt", "d.pt"]


def test_the_dictionaries_come_out_as_they_went_in(toy, text_only, tmp_path):
    for _ in range(2):
        paths = export_dictionaries(text_only, tmp_path / "new")
        assert [path.read_text() for path in paths] == [(toy.data / path.name).read_text() for path in paths]
    paths[1].write_text("other 1\n")
    with pytest.raises(InputError, match="would be lost"):
        export_dictionaries(text_only, tmp_path / "new")
