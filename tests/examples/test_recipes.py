import json
import os
from itertools import pairwise
from pathlib import Path

import pytest


def flags_of(call):
    return dict(pairwise(call))


@pytest.fixture
def pictures(tmp_path):
    folder = tmp_path / "my pictures"
    folder.mkdir()
    for name in ("train1", "train4", "train6", "val0", "test_2016_flickr3", "test_2017_mscoco1"):
        (folder / f"{name}.jpg").write_text(name)
    return folder


@pytest.fixture
def binarised(recipes, dataset):
    recipes("get_text.sh", dataset)
    recipes("binarise.sh", "all/en-de")
    recipes.calls()
    return recipes


@pytest.fixture
def with_vectors(binarised):
    for language in ("en", "de"):
        (binarised.folder / language).write_text(f"vectors of {language}")
        binarised("get_vectors.sh", language, language)
    binarised("embeddings.sh", "all/en-de", "abtt")
    return binarised


def test_text_saved_on_windows_comes_out_plain(recipes, dataset):
    path = dataset / "data/task1/tok/val.lc.norm.tok.de"
    path.write_bytes("\ufeffein\tmann\r\n\r\nmüde\u00a0.\r\n\r\n".encode())
    recipes("get_text.sh", dataset / "data/task1")
    assert (recipes.work / "all/valid.de").read_bytes() == "ein\tmann\n\nmüde\u00a0.\n".encode()


def test_the_first_7000_pairs_are_a_set_of_their_own(recipes, dataset):
    for path in dataset.glob("data/task1/*/train.*"):
        path.write_text("".join(f"{path.suffix} {line}\n" for line in range(7001)))
    recipes("get_text.sh", dataset)
    for language in ("en", "de"):
        found = (recipes.work / f"first7000/train.{language}").read_text().splitlines()
        assert found == [f".{language} {line}" for line in range(7000)]


def test_text_with_a_line_missing_is_refused(recipes, dataset):
    (dataset / "data/task1/tok/val.lc.norm.tok.de").write_text("one\ntwo\n")
    message = recipes("get_text.sh", dataset, status=2).stderr
    assert "val.lc.norm.tok.de has 2 lines" in message
    assert "val.txt has 3" in message


def test_pictured_lines_stay_with_their_pictures(recipes, dataset, pictures):
    recipes("get_text.sh", dataset)
    recipes("select_pictured.sh", pictures)
    pictured = recipes.work / "pictured"
    assert (pictured / "train.images").read_text() == "train1.jpg\ntrain4.jpg\ntrain6.jpg\n"
    assert (pictured / "train.fr").read_text() == "train fr 1\ntrain fr 4\ntrain fr 6\n"
    assert (pictured / "mscoco.en").read_text() == "test_2017_mscoco en 1\n"
    assert not (pictured / "test2017.en").exists()

    (pictures / "train4.jpg").unlink()
    recipes("select_pictured.sh", pictures)
    assert (pictured / "train.de").read_text() == "train de 1\ntrain de 6\n"


def test_features_reach_data_folders_made_before_and_after_them(binarised, pictures):
    binarised("features.sh", "all", pictures, "--kinds", "global")
    assert [call[-2:] for call in binarised.calls()] == [["--kinds", "global"]] * 3
    binarised("binarise.sh", "all/en-fr")
    for pair in ("en-de", "en-fr"):
        link = binarised.work / "all" / pair / "data-bin/valid.features.h5"
        assert link.samefile(binarised.work / "all/valid.features.h5")

    link.unlink()
    link.write_text("mine")
    assert "Move it away" in binarised("binarise.sh", "all/en-fr", status=2).stderr
    assert link.read_text() == "mine"


def test_test_sets_keep_their_names_and_the_preprocessing_is_recorded(binarised):
    data = binarised.work / "all/en-de/data-bin"
    splits = {path.name.partition(".")[0] for path in data.glob("*.de.idx")}
    assert splits == {"train", "valid", "test", "test2017", "mscoco"}
    record = json.loads((data / "preprocessing.json").read_text())
    assert (record["source_language"], record["target_language"], record["lowercase"]) == ("en", "de", True)


def test_a_run_gets_its_vectors_its_folder_and_the_users_flags(with_vectors):
    assert [flags_of(call).get("--case") for call in with_vectors.calls()] == [None, "first"]
    with_vectors("train.sh", "all/en-de", "nmt_gru", "abtt", "--lr", 0.1, MMT_RUN="fast")
    [call] = with_vectors.calls()
    assert call[-2:] == ["--lr", "0.1"]
    assert flags_of(call)["--decoder-embed-path"].endswith("all/en-de/embeddings/abtt.de.vec")
    assert flags_of(call)["--save-dir"].endswith("all/en-de/runs/fast")
    assert Path(flags_of(call)["--user-dir"], "__init__.py").is_file()
    with_vectors("train.sh", "all/en-de", "nmt_gru", "abtt", STATUS="2", status=2)


def test_no_run_starts_from_files_that_are_out_of_date(with_vectors, dataset):
    recipes, train = with_vectors, ("train.sh", "all/en-de", "nmt_gru", "abtt")
    for path in recipes.work.rglob("*"):  # some file systems count whole seconds
        os.utime(path, (1e9, 1e9), follow_symlinks=False)
    recipes("get_text.sh", dataset)
    recipes("get_vectors.sh", "de", "de")
    recipes(*train)

    recipes("get_vectors.sh", "de", "en")
    assert "Run embeddings.sh all/en-de abtt again" in recipes(*train, status=2).stderr
    (dataset / "data/task1/tok/val.lc.norm.tok.de").write_text("one\ntwo\nthree\n")
    recipes("get_text.sh", dataset)
    assert "Run binarise.sh all/en-de again" in recipes(*train, status=2).stderr


def test_a_program_that_fails_leaves_the_earlier_result(binarised):
    binarised("train.sh", "all/en-de", "nmt_gru", "random")
    pair = binarised.work / "all/en-de"
    results = [pair / "data-bin/dict.de.txt", pair / "runs/nmt_gru-random/test.out"]
    for path in results:
        path.write_text("earlier")
    binarised("binarise.sh", "all/en-de", STATUS="1", status=1)
    binarised("generate.sh", "all/en-de", "nmt_gru-random", STATUS="1", status=1)
    assert [path.read_text() for path in results] == ["earlier"] * 2


def test_translations_are_scored_against_their_own_split(binarised):
    binarised("train_transformer.sh", "all/en-de", "random")
    assert "--encoder-embed-path" not in binarised.calls()[0]
    binarised("generate.sh", "all/en-de", "transformer-random", "mscoco", "--beam", 5)
    generate, score = map(flags_of, binarised.calls())
    assert (generate["--gen-subset"], generate["--beam"]) == ("mscoco", "5")
    assert score["score"].endswith("runs/transformer-random/mscoco.out")
    assert score["--reference"].endswith("all/mscoco.de")


def test_a_transformer_gets_joint_bpe_one_file_of_vectors_and_beam_5(with_vectors):
    recipes = with_vectors
    recipes.calls()
    recipes("get_vectors.sh", "cs", "de")
    recipes("binarise.sh", "all/en-cs-bpe")
    recipes("embeddings.sh", "all/en-cs-bpe", "abtt")
    recipes("train_transformer.sh", "all/en-cs-bpe", "abtt")
    recipes("generate.sh", "all/en-cs-bpe", "transformer-abtt", "test2018")
    assert (
        "no split 'mscoco'"
        in recipes("generate.sh", "all/en-cs-bpe", "transformer-abtt", "mscoco", status=2).stderr
    )
    prepare, embed, train, generate, score = recipes.calls()
    assert [word for word in prepare if "=" in word] == ["test=test", "test2018=test2018"]
    assert embed.count("--vectors") == 2 and flags_of(embed)["--dim"] == "128"
    assert (
        flags_of(train)["--encoder-embed-path"]
        == flags_of(train)["--decoder-embed-path"]
        == flags_of(embed)["--output"]
    )
    assert (flags_of(train)["--arch"], flags_of(generate)["--beam"]) == ("nmt_transformer", "5")
    assert flags_of(score)["--reference"].endswith("all/test2018.cs")


def test_processes_share_one_batch(binarised):
    binarised("train_distributed.sh", 4, "all/en-de", "nmt_gru", "random", "--cpu")
    [call] = binarised.calls()
    flags = flags_of(call)
    assert (call[0], flags["--nproc-per-node"], flags["--distributed-world-size"]) == ("torchrun", "4", "4")
    assert flags["--batch-size"] == "16"


def test_mistakes_name_their_cure(binarised):
    for arguments, fix in [
        (("binarise.sh", "pictured/en-de"), "Run select_pictured.sh first"),
        (("binarise.sh", "en-de"), "as in all/en-de"),
        (("binarise.sh", "all/en-en"), "as in all/en-de"),
        (("embeddings.sh", "all/en-de", "abtt"), "Run get_vectors.sh en first"),
        (("embeddings.sh", "all/en-fr", "abtt"), "Run binarise.sh all/en-fr first"),
        (("train.sh", "all/en-de", "nmt_gru", "lc"), "Run embeddings.sh all/en-de lc first"),
        (("train.sh", "all/en-de", "nmt_gru", "--max-epoch", 6), "Usage: train.sh DATA ARCH VECTORS"),
        (("generate.sh", "all/en-de", "nmt_gru-abtt"), "Run train.sh all/en-de"),
        (("get_text.sh", binarised.folder), "Give Multi30k's top folder"),
        (("select_pictured.sh", binarised.folder), "none of the pictures"),
    ]:
        assert fix in binarised(*arguments, status=2).stderr
    assert binarised.calls() == []
