"""Named systems, and the data and vectors that they are given."""

import shlex
import shutil

from tests.study.workbench import STUDY, scores_of

HOSTILE = "../a/b: 50% $(touch x) 'q' [*], " + "日本語" * 22


def describe(bench, systems, grid=(), **sections):
    bench.describe([{"pairs": "en-de", **dict(grid)}], **{"systems": systems, "vectors": None} | sections)


def planned(run, program, *arguments):
    """The flags of each command that is left, with the values that follow each."""
    found = []
    for line in run("--dry-run", *arguments).stdout.splitlines():
        if line.startswith(program):
            words = shlex.split(line)
            found.append({})
            for flag, value in zip(words, [*words[1:], ""], strict=True):
                found[-1].setdefault(flag, []).append(value)
    return found


def test_a_name_is_only_text_and_no_part_of_a_cell(bench, run):
    own = {"architecture": "nmt_gru", "vectors": "mine"}
    describe(bench, {HOSTILE: own, "a": {"architecture": "nmt_gru"}}, vectors=STUDY["vectors"])
    first = scores_of(run("--json", "--only", HOSTILE).stdout)
    assert list(first) == [f"en-de.{HOSTILE}.seed-1"]
    (folder,) = bench.output.glob("cells/*")
    assert folder.name.startswith("en-de..._a_b_50_touch_x_q_日本語")
    assert [flags["--arch"] for flags in planned(run, "fairseq-train", "--only", "a")] == [["nmt_gru"]]
    assert run("--dry-run", "--only", "'q' [*]").stdout == ""
    bench.ran()

    describe(bench, {"Renamed": own, "Twin": own | {"debias": "abtt"}}, vectors=STUDY["vectors"])
    result = run("--json")
    assert list(scores_of(result.stdout).values()) == [*first.values()] * 2
    assert "'Renamed' and 'Twin' are trained alike" in result.stderr
    bench.describe({"baseline": False})  # the same run as a cell of a grid
    run()
    assert bench.ran() == []


def test_each_system_gets_its_own_flags_and_features(bench, run):
    data = bench.add_features()
    shutil.copytree(bench.folder / "data", bench.folder / "vit")
    systems = {
        "ResNet": {"architecture": "vagnet_gru"},
        "ViT": {"architecture": "vagnet_gru", "features": "vit/{split}.h5", "training": {"dropout": 0.1}},
    }
    tests = {"test": "data/test", "coco": {"text": "data/other", "features": "data/coco.h5"}}
    describe(bench, systems, data=data, tests=tests, training={"dropout": 0.5})

    def features(program):
        paths = (flags["--image-features"][0] for flags in planned(run, program))
        return [path.removeprefix(f"{bench.folder}/") for path in paths]

    assert [flags["--dropout"] for flags in planned(run, "fairseq-train")] == [["0.5"], ["0.1"]]
    assert features("fairseq-train") == ["data/{split}.h5", "vit/{split}.h5"]
    assert features("fairseq-generate") == ["data/test.h5", "data/coco.h5", "vit/test.h5", "vit/coco.h5"]
    shutil.copy(bench.folder / "vit/valid.h5", bench.folder / "vit/coco.h5")
    assert "vit/coco.h5 has features for 5 lines" in run("--only", "ViT", status=2).stderr


def test_a_joined_dictionary_gets_one_file_of_vectors_of_each_models_width(bench, run):
    for language in ("en", "de"):
        bench.write(f"{language}.vec", f"{language}{' 0.5' * 300}\n")
    grid = {"architectures": ["nmt_transformer", "nmt_gru"], "baseline": False}
    data = STUDY["data"] | {"joined-dictionary": True}
    bench.describe(grid, data=data)
    binarising = planned(run, "fairseq-preprocess")[0]
    assert "--joined-dictionary" in binarising and binarising["--nwordssrc"] == ["-1"]
    prepared = planned(run, "mmt embeddings prepare")
    assert [flags.get("--dim") for flags in prepared] == [["128"], None]
    for vectors, training in zip(prepared, planned(run, "fairseq-train"), strict=True):
        assert vectors["--vectors"] == [str(bench.folder / name) for name in ("en.vec", "de.vec")]
        assert training["--encoder-embed-path"] == training["--decoder-embed-path"] == vectors["--output"]

    vectors = {"mine": STUDY["vectors"]["mine"] | {"case": {"de": "first"}}}
    bench.describe(grid, data=data, vectors=vectors)
    assert "Give 'case' one value" in run(status=2).stderr
    bench.write("de.vec", f"de{' 0.5' * 200}\n")
    bench.describe(grid)
    assert "for 'de' have 200 dimensions, and the embeddings of nmt_gru have 300" in run(status=2).stderr


def add_prepared_split(bench, name):
    (bench.folder / "bin-data/references").mkdir(parents=True, exist_ok=True)
    for language in ("en", "de"):
        bench.write(f"bin-data/dict.{language}.txt", "word 1\n")
        bench.write(f"bin-data/references/{name}.{language}", f"{name} {language}\n")
        for kind in ("bin", "idx"):
            bench.write(f"bin-data/{name}.en-de.{language}.{kind}", name)


def test_a_prepared_folder_is_used_as_it_is_and_only_its_training_text_retrains(bench, run):
    def cell():
        return planned(run, "fairseq-train")[0]["--save-dir"]

    for name in ("train", "valid", "test"):
        add_prepared_split(bench, name)
    bench.describe({"baseline": False}, data="bin-data", tests=None)
    assert planned(run, "fairseq-preprocess") == []
    assert [len(flags["--vectors"]) for flags in planned(run, "mmt embeddings")] == [2]  # it is joined
    seen = [cell()]
    add_prepared_split(bench, "coco")
    assert [cell()] == seen
    for change in (
        lambda: add_prepared_split(bench, "train1"),
        lambda: bench.write("bin-data/valid.en-de.de.bin", "other"),
        lambda: bench.write("bin-data/preprocessing.json", "{}"),
    ):
        change()
        seen.append(cell())
    assert len({folder for (folder,) in seen}) == 4
    assert [flags["--gen-subset"] for flags in planned(run, "fairseq-generate")] == [["test"], ["coco"]]

    bench.describe(data="bin-data", tests="cocoa")
    assert "no test set 'cocoa' with references. Did you mean 'coco'?" in run(status=2).stderr
    bench.describe({"pairs": "de-en"}, data="bin-data", tests=None)
    assert "has en-de, not de-en" in run(status=2).stderr
