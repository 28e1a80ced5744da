import gzip
import json
import os
import shutil
import subprocess

import pytest

from mmt_plugin.files import sha256_of
from mmt_plugin.study.plan import checksums
from mmt_plugin.study.run import machine
from mmt_plugin.text.preprocessing import Preprocessing
from tests.study.workbench import ABTT_CELL, RANDOM_CELL, STUDY, scores_of

CELL = ["train", "generate", "score"]


def test_cells_run_in_order_and_share_their_steps(bench, run):
    trained = {"method": "glove", "corpus": {"en": "corpus.txt", "de": "de.vec"}}
    bench.describe({"debias": ["none", "abtt"]}, vectors={"mine": trained})
    assert len(scores_of(run("--json").stdout)) == 3
    assert bench.ran() == [
        *["preprocess", "train", "preprocess", "generate", "score"],
        *["pretrain", "prepare", "pretrain", "prepare", *CELL],
        *["prepare", "prepare", *CELL],
    ]
    assert "Cells finished: 3 of 3" in run().stderr
    assert bench.ran() == []


def test_a_study_that_began_with_exact_spellings_trains_nothing_again_and_keeps_them(bench, run):
    run()
    bench.ran()
    report = next(bench.output.glob("embeddings/*/coverage.json"))
    report.write_text(json.dumps({"settings": {"case": "exact"}, "suggestions": ["Try --case first."]}))
    assert run("--dry-run").stdout == ""
    bench.describe({"debias": ["abtt", "lc"]})
    assert run("--dry-run").stdout.count("--case exact") == 2
    report.write_text(json.dumps({"settings": {"case": "first"}, "suggestions": ["Those are taken."]}))
    assert "--case" not in run("--dry-run").stdout


def test_the_dry_run_prints_what_runs_and_a_shell_can_run_it(bench, run):
    bench.describe(data=STUDY["data"] | {"preprocessing": {"lowercase": False}})
    script = run("--dry-run").stdout
    assert not bench.output.exists()
    subprocess.run(["sh", "-e"], input=script, text=True, check=True)
    by_hand = {path: path.read_bytes() for path in bench.output.rglob("*") if path.is_file()}
    typed = [call["words"] for call in bench.calls()]
    bench.ran()
    shutil.rmtree(bench.output)

    run()
    assert [call["words"] for call in bench.calls()] == typed
    assert all(path.read_bytes() == content for path, content in by_hand.items())
    described = json.loads(next(bench.output.glob("data/*/preprocessing.json")).read_text())
    assert described == {
        "format_version": 1,
        "source_language": "en",
        "target_language": "de",
        "lowercase": False,
    }
    assert run("--dry-run").stdout == ""


def test_new_test_sets_probes_and_beams_never_retrain(bench, run):
    before = scores_of(run("--json").stdout)
    bench.ran()
    bench.describe(tests=["data/other", "data/test"])
    after = scores_of(run("--json").stdout)
    assert bench.ran() == ["preprocess", "generate", "score", "generate", "score"]
    assert after[ABTT_CELL]["test"] == before[ABTT_CELL]["test"]

    bench.describe({"probe": True}, probing={"mask-source": ["colors", "words:corpus.txt"]})
    run()
    masks = ["--mask-source", "colors", "--mask-source", f"words:{bench.folder / 'corpus.txt'}"]
    assert bench.calls()[0]["words"][-4:] == masks
    assert bench.ran() == ["probe", "probe"]
    bench.describe(decoding={"beam": 5})
    run()
    assert bench.ran() == ["generate", "score"] * 2


def test_names_paths_and_threads_are_no_part_of_a_cell(bench, run, mmt, monkeypatch):
    bench.describe(training={"lr": "4e-4"})
    run()
    bench.ran()
    (bench.folder / "en.vec").rename(bench.folder / "english.vec")
    bench.describe(
        {"vectors": ["renamed"], "norm": "1.0"},
        vectors={"renamed": {"files": {"en": "english.vec", "de": "de.vec"}}},
        tests={"final": "data/test"},
        training={"--lr": 0.0004, "num_workers": 3},
    )
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    moved = shutil.copytree(bench.folder, bench.folder.with_name("moved"))
    assert mmt("study", "run", moved / "study.yaml", "--jobs", 2).exit_code == 0
    assert bench.ran() == []


def test_changed_settings_or_content_are_never_reused(bench, run, monkeypatch):
    monkeypatch.setattr(checksums, "REMEMBER_FROM_BYTES", 0)
    first = scores_of(run("--json").stdout)
    bench.ran()

    vectors = bench.folder / "de.vec"
    state = vectors.stat()
    vectors.write_text("DE.VEC\n")
    os.utime(vectors, ns=(state.st_atime_ns, state.st_mtime_ns))
    second = scores_of(run("--json").stdout)
    assert bench.ran() == ["prepare", *CELL]
    assert second[ABTT_CELL] != first[ABTT_CELL]

    bench.write("words.txt", "red\n")
    for change in (
        lambda: bench.describe(training={"mask-source": "words:words.txt"}),
        lambda: bench.write("words.txt", "blue\n"),
    ):
        change()
        run("--only", "random")
        assert bench.ran() == CELL

    bench.describe()
    vectors.write_text("de.vec\n")
    assert scores_of(run("--json").stdout) == first
    assert bench.ran() == []


def test_a_users_models_follow_their_code_and_not_its_folder(bench, run):
    def describe(folder):
        grid = {"architectures": ["lstm", "my_model"], "vectors": "random", "probe": True}
        bench.describe(grid, user_dir=folder)

    (bench.folder / "code").mkdir()
    bench.write("code/__init__.py", "size = 1")
    describe("code")
    run()
    named = [call["words"] for call in bench.calls() if "--user-dir" in call["words"]]
    assert [words[words.index("--user-dir") + 1] for words in named] == [str(bench.folder / "code")] * 6
    bench.ran()
    (bench.folder / "code").rename(bench.folder / "moved")
    describe("moved")
    assert run("--dry-run").stdout == ""
    bench.write("moved/__init__.py", "size = 2")
    run()
    assert bench.ran() == [*CELL, "probe"]


def test_features_belong_only_to_the_models_that_read_them(bench, run):
    run("--only", "random")
    bench.ran()
    names = ["nmt_gru", "imagination_gru", "vagnet_gru"]
    bench.describe({"architectures": names, "vectors": "random"}, data=bench.add_features())
    run()
    given = [(call["words"][0], "--image-features" in call["words"]) for call in bench.calls()]
    assert [has for program, has in given if program == "fairseq-train"] == [True, True]
    assert [has for program, has in given if program == "fairseq-generate"] == [False, True]
    bench.ran()
    with open(bench.folder / "data/test.h5", "ab") as file:
        file.write(b"\0")
    run()
    assert bench.ran() == ["generate", "score"]


def test_a_failed_cell_is_reported_with_its_log_and_stops_no_other(bench, run):
    bench.describe({"debias": ["lc", "abtt"], "seeds": [1, 2]})
    bench.steer("fail", "--debias lc&de.vec")
    result = run("--json", status=1)
    assert [name for name, scores in scores_of(result.stdout).items() if not scores] == [
        "en-de.nmt_gru.mine.lc.seed-1",
        "en-de.nmt_gru.mine.lc.seed-2",
    ]
    assert result.stderr.count("The stand-in was told to fail.") == 1
    assert "prepare.log" in result.stderr and "2 of 6 cells failed" in result.stderr
    bench.ran()
    bench.steer("fail")
    run()
    assert bench.ran() == ["prepare", *CELL, *CELL]


def test_a_cell_records_its_command_versions_seed_and_checksums(bench, run):
    run()
    record = json.loads(next(bench.output.glob(f"cells/{ABTT_CELL}.*/train.record.json")).read_text())
    assert record["settings"] == {"arch": "nmt_gru", "seed": 1}
    assert record["inputs"] == {
        str(bench.folder / name): sha256_of(bench.folder / name)
        for name in ("en.vec", "de.vec", "data/train.en", "data/train.de", "data/valid.en", "data/valid.de")
    }
    (attempt,) = record["attempts"]
    assert attempt["commands"][0].startswith("fairseq-train ")
    assert {"mmt-plugin", "torch", "python"} <= attempt["versions"].keys()


def test_finished_cells_need_neither_checkpoints_nor_shared_files(bench, run):
    run()
    bench.ran()
    for checkpoint in bench.output.glob("cells/*/*.pt"):
        checkpoint.unlink()
    shutil.rmtree(bench.output / "embeddings")
    run()
    assert bench.ran() == []


def test_jobs_share_out_cores_and_gpus(bench, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(7), raising=False)
    assert [machine.threads_per_job(jobs) for jobs in (1, 2, 9)] == [7, 3, 1]

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    bench.steer("hold", "fairseq-train")
    runner = bench.start("--jobs", "2")
    bench.wait_until_held(2)
    assert {call["environment"]["CUDA_VISIBLE_DEVICES"] for call in bench.calls("holding")} == {"4", "6"}
    bench.steer("hold")
    assert runner.wait() == 0


def test_missing_inputs_are_listed_before_anything_runs(bench, run):
    for name in ("de.vec", "en.vec"):
        (bench.folder / name).unlink()
    message = run(status=2).stderr
    assert "de.vec" in message and "en.vec" in message
    assert not bench.output.exists()
    assert list(scores_of(run("--only", "en-de*random", "--json").stdout)) == [RANDOM_CELL]
    assert "matches no cell" in run("--only", "abbt", status=2).stderr


def test_files_that_are_not_parallel_are_refused(bench, run):
    bench.write("data/test.de", "one line\n")
    assert "test.de has 1 lines and" in run(status=2).stderr
    assert bench.ran() == []


def test_features_of_another_split_are_refused_before_training(bench, run):
    tests = {"other": {"text": "data/other", "features": "data/test.h5"}}
    bench.describe({"architectures": "vagnet_gru"}, data=bench.add_features(), tests=tests)
    assert "test.h5 has features for 40 lines and" in run(status=2).stderr
    assert bench.ran() == []


def test_subwords_and_fasttext_models_reach_their_commands(bench, run):
    bench.write("codes", "d e\n")
    bench.describe(
        {"baseline": False},
        data=STUDY["data"]
        | {"words": "all", "preprocessing": {"subwords": {"kind": "subword_nmt", "model": "codes"}}},
        tests={"test": {"text": "data/test", "reference": "data/test"}},
        vectors={
            "mine": {
                "method": "fasttext",
                "corpus": {"en": "en.vec", "de": "de.vec"},
                "oov": {"de": "subword"},
            }
        },
    )
    run()
    lines = [" ".join(call["words"]) for call in bench.calls()]
    assert "--nwordssrc -1" in lines[0] and "--remove-bpe subword_nmt" in lines[-1]
    assert ["model.bin" in line for line in lines if "mmt embeddings" in line] == [False, False, True, True]
    for folder in (bench.output / "data").iterdir():
        assert Preprocessing.read(folder).subwords.content == b"d e\n"


def test_fingerprints_stay_as_they_are(bench, run):
    """If this fails, every user's finished cells have gone stale."""
    bench.describe({"baseline": False}, training={"max-epoch": 3})
    run()
    assert [path.name for path in bench.output.glob("cells/*/*.score.*.lock")] == [
        "test.score.e85aa404abd4.lock"
    ]


def test_fairseq_gets_plain_text_however_it_was_saved(bench, run):
    expected = scores_of(run("--json").stdout)
    text = (bench.folder / "data/test.de").read_text()
    bench.write("data/test.de", "\ufeff" + text.replace("\n", "\r\n").replace(" ", "\r", 1) + "\r\n")
    source = bench.folder / "data/test.en"
    source.with_suffix(".en.gz").write_bytes(gzip.compress(source.read_bytes()))
    source.unlink()
    assert scores_of(run("--json").stdout) == expected
    assert [path.read_bytes() for path in bench.output.glob("data/*/test.en-de.de.bin")] == [
        text.encode()
    ] * 2


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("out", "", "is a file"),
        ("out/study.json", '{"format_version": 2, "cells": []}', "Upgrade"),
        ("out/study.json", '{"mine": true}', "was not written by"),
    ],
)
def test_another_kind_of_folder_is_left_alone(bench, run, name, content, complaint):
    (bench.folder / name).parent.mkdir(exist_ok=True)
    bench.write(name, content)
    assert complaint in run(status=2).stderr
    assert (bench.folder / name).read_text() == content
