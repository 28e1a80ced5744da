import gzip
import os
import pickle
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest
import torch
from safetensors.numpy import save_file
from scipy.io import savemat

from mmt_plugin.data.pictures import StoredPictures
from mmt_plugin.features import convert
from mmt_plugin.features.convert import copying
from mmt_plugin.features.origin import PRESETS, Origin
from mmt_plugin.features.store import FeatureFile

NAMES = ["a.jpg", "b.jpg", "c.jpg", "d.jpg", "e.jpg"]
OUTPUT = ("--output", "out.h5")


@pytest.fixture
def imported(mmt):
    def run(*arguments):
        result = mmt("features", "import", *arguments, *OUTPUT)
        assert result.exit_code == 0, result.output
        return FeatureFile("out.h5")

    return run


def lines_of(file, kind="global"):
    return file.read(kind, file.rows)


def write_list(path, names):
    Path(path).write_text("".join(f"{name}\n" for name in names))
    return path


def save_npy(path, array):
    with open(path, "wb") as stream:
        np.save(stream, array)


def save_gzip(path, array):
    with gzip.open(path, "wb") as stream:
        np.save(stream, array)


def save_npz(path, compress=False, **arrays):
    with open(path, "wb") as stream:
        (np.savez_compressed if compress else np.savez)(stream, **arrays)


def save_hdf5(path, compression="gzip", **arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, compression=compression)


def save_matlab_7_3(path, **variables):
    """As MATLAB does: a header, axes in reverse, texts as 16-bit codes, and cells as references."""

    def put(name, value):
        if isinstance(value, list):
            cells = [[put(f"#refs#/{name}{n}", item).ref for n, item in enumerate(value)]]
            data, kind = np.array(cells, dtype=h5py.ref_dtype), "cell"
        elif isinstance(value, str):
            data, kind = np.array([[ord(letter)] for letter in value], dtype="u2"), "char"
        else:
            data, kind = np.atleast_2d(value).T, "single"
        dataset = file.create_dataset(name, data=data)
        dataset.attrs["MATLAB_class"] = np.bytes_(kind)
        return dataset

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(name, value)
    with open(path, "r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def save_matlab_5(path, **variables):
    cells = {name: np.array(value, dtype=object) for name, value in variables.items() if type(value) is list}
    savemat(path, variables | cells, appendmat=False, do_compression=True)


CONTAINERS = {
    "npy": save_npy,
    "big-endian": lambda path, array: save_npy(path, array.astype(">f8")),
    "fortran": lambda path, array: save_npy(path, np.asfortranarray(array)),
    "gzip": save_gzip,
    "npz": lambda path, array: save_npz(path, x=array, labels=np.ones((5, 2), int), scale=1.0),
    "npz-fortran": lambda path, array: save_npz(path, compress=True, x=np.asfortranarray(array)),
    "hdf5": lambda path, array: save_hdf5(path, **{"train/feats": array}),
    "blosc": lambda path, array: save_hdf5(path, hdf5plugin.Blosc(), x=array),
    "matlab-7.3": lambda path, array: save_matlab_7_3(path, x=array, title="features"),
    "matlab-cells": lambda path, array: save_matlab_7_3(path, x=list(array)),
    "matlab-5": lambda path, array: save_matlab_5(path, result={"x": array}),
    "torch": lambda path, array: torch.save(torch.tensor(array, requires_grad=True), path),
    "torch-old": lambda path, array: torch.save(
        torch.tensor(array), path, _use_new_zipfile_serialization=False
    ),
    "torch-numpy": lambda path, array: torch.save({"feats": array}, path),
    "torch-list": lambda path, array: torch.save(list(torch.tensor(array)[:, None]), path),
    "safetensors": lambda path, array: save_file({"x": array}, path),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_is_known_by_its_content(imported, values, container, monkeypatch):
    monkeypatch.setattr(copying, "BLOCK_BYTES", 200)
    regions = values(5, 3, 7, dtype="f4")
    CONTAINERS[container]("source", regions)
    np.testing.assert_array_equal(lines_of(imported("source"), "spatial"), regions)
    chosen = imported("source", "--names", write_list("all", NAMES), "--list", write_list("list", "ebe"))
    np.testing.assert_array_equal(lines_of(chosen, "spatial"), regions[[4, 1, 4]])
    assert chosen.pictures == 2


def test_bfloat16_is_converted(imported):
    torch.save(torch.tensor([[1.5, -2.0, 256.0]], dtype=torch.bfloat16), "a.pth")
    assert lines_of(imported("a.pth")).tolist() == [[1.5, -2.0, 256.0]]


@pytest.mark.parametrize(
    ("axes", "shape", "flags", "grid"),
    [
        ("CHW", (7, 3, 3), "", (3, 3)),
        ("HWC", (3, 3, 7), "", (3, 3)),
        ("CHW", (128, 2, 3), "", (2, 3)),
        ("HWC", (2, 3, 128), "", (2, 3)),
        ("CHW", (1, 7, 3, 3), "", (3, 3)),
        ("CHW", (7, 2, 3), "--layout channels-first", (2, 3)),
        ("HWC", (2, 3, 7), "--channels 7", (2, 3)),
        ("CHW", (7, 2, 3), "--grid 2x3", (2, 3)),
        ("HWC", (197, 64), "", None),
        ("HWC", (36, 8), "", None),
        ("HWC", (6, 7), "--grid 2x3", (2, 3)),
        ("CHW", (128, 9), "--layout channels-first", None),
        ("CHW", (42,), "--layout channels-first --grid 2x3", (2, 3)),
        ("HWC", (42,), "--layout channels-last --channels 7", None),
    ],
)
def test_regions_come_out_row_by_row_with_channels_last(imported, values, axes, shape, flags, grid):
    channels = 7 if shape[0] in (1, 42) else shape[0] if axes == "CHW" else shape[-1]
    expected = values(5, np.prod(shape) // channels, channels)
    np.save("a.npy", (expected.transpose(0, 2, 1) if axes == "CHW" else expected).reshape(5, *shape))
    file = imported("a.npy", *flags.split())
    assert (file.kinds, file.grid) == (("spatial",), grid)
    np.testing.assert_array_equal(lines_of(file, "spatial"), expected)


@pytest.mark.parametrize(("shape", "flags"), [((7,), ""), ((7, 1, 1), ""), ((20000,), "--layout global")])
def test_vectors_are_global(imported, values, shape, flags):
    pooled = values(3, *shape)
    np.save("a.npy", pooled)
    np.testing.assert_array_equal(lines_of(imported("a.npy", *flags.split())), pooled.reshape(3, -1))


@pytest.mark.parametrize(
    ("shape", "flags", "message"),
    [
        ((2, 200704), "", "--grid 14x14"),
        ((2, 200704), "--preset multi30k --grid 14x14", "--layout channels-first"),
        ((2, 200704), "--layout channels-last", "--grid"),
        ((2, 7, 7, 7), "", "either end"),
        ((2, 3, 5, 7), "", "either end"),
        ((2, 1024, 196), "", "either end"),
        ((2, 768, 197), "", "either end"),
        ((2, 6, 7), "--grid 5x5", "does not fit"),
        ((2, 42), "--layout channels-last --grid 5x5", "does not fit"),
        ((2, 42), "--layout channels-last --channels 5", "does not divide"),
        ((2, 42), "--grid axb", "14x14"),
        ((2, 2, 3, 4, 5), "", "too many axes"),
        ((2, 512), "--preset multi30k", "are 2048 a picture"),
        ((2, 2048), "--preset multi30k --weights IMAGENET1K_V2", "one origin"),
        ((0, 5), "", "0 x 5"),
        ((5,), "", "no array of numbers with a row for each picture"),
    ],
)
def test_an_ambiguous_or_wrong_shape_is_not_guessed_at(refused, shape, flags, message):
    np.save("a.npy", np.ones(shape, dtype="f2"))
    assert message in refused("import", "a.npy", *flags.split(), *OUTPUT)


def test_multi30ks_two_files_merge_and_survive_another_import(imported, values):
    pooled, regions = values(3, 2048), values(3, 1024, 14, 14)
    np.save("avgpool.npy", pooled)
    np.save("res4f.npy", regions)
    flags = ("--list", write_list("list", ["a.jpg#1", "b.jpg#2", "c.jpg#3"]), "--preset", "multi30k")
    imported("res4f.npy", "avgpool.npy", *flags, "--text", write_list("text", ["x y", "z", "u v w"]))
    file = imported(shutil.move("out.h5", "first.h5"))
    assert (file.ids, file.grid, file.lengths.tolist()) == (NAMES[:3], (14, 14), [2, 1, 3])
    assert file.origin == PRESETS["multi30k"].origin
    np.testing.assert_array_equal(lines_of(file), pooled)
    np.testing.assert_array_equal(lines_of(file, "spatial")[:, 2 * 14 + 5], regions[:, :, 2, 5])


def test_global_feats_and_local_feats_are_both_taken(imported, refused, values):
    pooled, regions = values(5, 70), values(5, 6, 7)
    save_hdf5("a.h5", global_feats=pooled, local_feats=regions.reshape(5, 42), boxes=values(5, 6, 4))
    assert "flattened" in refused("import", "a.h5", *OUTPUT)
    file = imported("a.h5", "--layout", "channels-last", "--grid", "2x3")
    np.testing.assert_array_equal(lines_of(file), pooled)
    np.testing.assert_array_equal(lines_of(file, "spatial"), regions)
    assert imported("a.h5", "--key", "global_feats").kinds == ("global",)


def test_several_arrays_need_a_key(imported, refused, values):
    train, valid = values(5, 7), values(3, 7)
    np.savez("a.npz", train=train, valid=valid)
    assert "`train` (5 x 7), `valid` (3 x 7). Choose with --key" in refused("import", "a.npz", *OUTPUT)
    assert "named test" in refused("import", "a.npz", "--key", "test", *OUTPUT)
    assert "one global and one spatial" in refused("import", "a.npz", "--key=train", "--key=valid", *OUTPUT)
    np.testing.assert_array_equal(lines_of(imported("a.npz", "--key", "valid")), valid)


def folder_of(extension, save):
    def save_folder(path, rows):
        Path(path).mkdir()
        for number, row in enumerate(rows):
            save(f"{path}/{number}{extension}", row)

    return save_folder


NUMBERED = [f"{number}.jpg" for number in range(5)]
NAMED = {
    "ids": lambda path, rows: save_npz(path, x=rows, ids=NUMBERED),
    "numbers": lambda path, rows: save_hdf5(path, x=rows, image_ids=np.arange(5)),
    "hdf5-names": lambda path, rows: save_hdf5(
        path, x=rows, names=np.array(NUMBERED, dtype=h5py.string_dtype())
    ),
    "torch-names": lambda path, rows: torch.save({"x": torch.tensor(rows), "names": NUMBERED}, path),
    "torch-dict": lambda path, rows: torch.save(dict(enumerate(torch.tensor(rows))), path),
    "hdf5-each": lambda path, rows: save_hdf5(
        path, **{f"all/{n}.JPG": row[None] for n, row in enumerate(rows)}
    ),
    "npz-each": lambda path, rows: save_npz(path, compress=True, **dict(zip(NUMBERED, rows, strict=True))),
    "any-key": lambda path, rows: save_npz(path, x=rows, pictures=[[name] for name in NUMBERED]),
    "matlab-7.3": lambda path, rows: save_matlab_7_3(path, x=rows, names=NUMBERED),
    "matlab-columns": lambda path, rows: save_matlab_7_3(path, x=rows.T, image_id=np.arange(5.0)),
    "matlab-5": lambda path, rows: save_matlab_5(path, x=rows.T.astype("f4"), names=NUMBERED),
    "folder": folder_of(".npy", save_npy),
    "folder-npz": folder_of(".jpg.npz", lambda path, row: save_npz(path, feat=row, width=640)),
    "folder-own-keys": folder_of(".npz", lambda path, row: save_npz(path, **{Path(path).stem: row})),
    "folder-torch": folder_of(".pt", lambda path, row: torch.save(torch.tensor(row[None]), path)),
    "folder-matlab": folder_of(".mat", lambda path, row: savemat(path, {"x": row.astype("f4")}, format="4")),
}


@pytest.mark.parametrize("form", NAMED)
def test_a_list_selects_from_rows_that_have_names(imported, refused, values, form):
    pooled = values(5, 7)
    NAMED[form]("source", pooled)
    flags = ("source", "--list", write_list("list", ["3.jpg", "", "0.jpg#1", "9.jpg", "3.jpg"]))
    message = refused("import", *flags, *OUTPUT)
    assert "line 2: blank" in message
    assert "line 4: 9.jpg: not in source" in message
    file = imported(*flags, "--allow-missing-images")
    assert (file.rows.tolist(), file.ids) == ([0, -1, 1, -1, 0], ["3.jpg", "0.jpg"])
    np.testing.assert_array_equal(file.read("global", [0, 1]), pooled[[3, 0]])


def test_a_folders_files_can_hold_several_arrays(imported, refused, values):
    regions = values(3, 6, 7)
    folder_of(".npz", lambda path, row: save_npz(path, x=row, boxes=np.ones((6, 4))))("source", regions)
    assert "`x` (3 x 6 x 7), `boxes` (3 x 6 x 4). Choose with --key" in refused("import", "source", *OUTPUT)
    np.testing.assert_array_equal(lines_of(imported("source", "--key", "x"), "spatial"), regions)
    assert "also an input" in refused("import", "source", "--key", "x", "--output", "source/1.npz")
    save_npz("source/2.npz", x=regions[0, :5])
    assert "2.npz (`x`) is 5 x 7" in refused("import", "source", "--key", "x", *OUTPUT)
    save_npz("source/2.npz", y=regions[0])
    assert "2.npz has no `x`" in refused("import", "source", "--key", "x", *OUTPUT)


@pytest.mark.parametrize("save", [save_matlab_5, save_matlab_7_3])
def test_matlabs_pictures_are_its_rows_unless_their_number_says_otherwise(imported, values, save):
    square, maps = values(5, 5, dtype="f4"), values(3, 3, 7, 5, dtype="f4")
    save("square", x=square)
    save("maps", x=maps)
    for flag in ("--list", "--names", "--text"):
        file = imported("square", "maps", flag, write_list("list", NAMES))
        np.testing.assert_array_equal(lines_of(file), square)
        np.testing.assert_array_equal(lines_of(file, "spatial")[4, 1 * 3 + 2], maps[1, 2, :, 4])


@pytest.mark.parametrize("name", ["Blosc", "Zstd", "LZ4"])
def test_the_store_has_hdf5s_other_filters_without_being_asked(name):
    save_hdf5("a.h5", getattr(hdf5plugin, name)(), **{"global": np.full((9, 500), 2, dtype="f2")})
    script = (
        "from mmt_plugin.features.store import *; assert FeatureFile('a.h5').read('global', [8]).min() == 2"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_filter_that_is_not_installed_is_not_called_damage(refused):
    with h5py.File("a.h5", "w") as file:
        dataset = file.create_dataset(
            "global", (1, 4), "f2", chunks=(1, 4), compression=305, allow_unknown_filter=True
        )
        dataset.id.write_direct_chunk((0, 0), b"lzo")
    for command in (("info", "a.h5"), ("import", "a.h5", *OUTPUT)):
        assert "filter 305, which is not installed" in refused(*command)


def test_a_hash_or_an_accent_in_a_name_finds_its_own_row(imported, refused, values):
    pooled = values(4, 7)
    np.savez("a.npz", x=pooled, ids=["scan", "scan#2", "cafe\u0301/1.jpg", "my.scan#3.jpg"])
    listed = write_list("list", ["scan#2.jpg", "scan.jpg#2", "caf\u00e9/1.jpg", "my.scan#3.jpg"])
    np.testing.assert_array_equal(lines_of(imported("a.npz", "--list", listed)), pooled[[1, 0, 2, 3]])
    assert "scan#3: not in" in refused(
        "import", "a.npz", "--list", write_list("list", ["scan", "scan#3"]), *OUTPUT
    )


def test_each_box_of_a_picture_keeps_its_own_row(imported, refused, values):
    boxes, names = values(5, 7), ["a.jpg", "b.jpg", "a.jpg", "c.jpg", "a.jpg"]
    np.save("a.npy", boxes)
    np.savez("a.npz", x=boxes, ids=names)
    write_list("list", names)
    for arguments in ("a.npy --list list", "a.npy --names list --list list", "a.npz --list list", "a.npz"):
        file = imported(*arguments.split())
        np.testing.assert_array_equal(lines_of(file), boxes)
        assert file.ids == names
    assert StoredPictures([file], ["global"]).batch(np.arange(5))["pictures"].tolist() == [0, 1, 2, 3, 4]
    np.testing.assert_array_equal(lines_of(imported(shutil.move("out.h5", "first.h5"))), boxes)
    part = imported("a.npz", "--list", write_list("list", ["a.jpg", "a.jpg", "c.jpg", "a.jpg"]))
    np.testing.assert_array_equal(lines_of(part), boxes[[0, 2, 3, 4]])
    for unclear in (["a.jpg"], sorted(names)):
        assert "nothing tells which" in refused(
            "import", "a.npz", "--list", write_list("list", unclear), *OUTPUT
        )


def test_suffixes_tell_boxes_apart_and_leave_copies_one_picture(imported, values):
    rows, listed = values(2, 7), write_list("list", ["a.jpg#1", "a.jpg#0"])
    np.savez("a.npz", boxes=rows, copies=rows[[0, 0]], ids=["a.jpg#0", "a.jpg#1"])
    np.testing.assert_array_equal(lines_of(imported("a.npz", "--key", "boxes", "--list", listed)), rows[::-1])
    assert imported("a.npz", "--key", "copies", "--list", listed).ids == ["a.jpg"]


def test_a_row_of_zeros_is_a_missing_picture(imported, refused):
    np.save("a.npy", [[1.0, 2], [0, 0], [3, 4]])
    assert "all zeros in row 1" in refused("import", "a.npy", *OUTPUT)
    assert imported("a.npy", "--allow-missing-images").rows.tolist() == [0, -1, 2]


def test_a_name_in_another_folder_is_another_picture(refused, values):
    np.savez("a.npz", x=values(3, 7), ids=["train/1.jpg", "train/2.jpg", "test/2.jpg"])
    message = refused("import", "a.npz", "--list", write_list("list", ["1", "val/1.jpg", "2.jpg"]), *OUTPUT)
    assert "2 of the 3 lines" in message
    assert "val/1.jpg: not in" in message
    assert "could be train/2.jpg or test/2.jpg" in message


def test_a_repeated_name_is_stored_once_if_its_rows_agree(imported, refused, values):
    pooled = values(2, 7)[[0, 1, 0]]
    np.save("a.npy", pooled)
    wrong = refused("import", "a.npy", "--list", write_list("list", "aab"), *OUTPUT)
    assert "the names are not theirs" in wrong
    assert "2 lines, but a.npy has 3 rows" in refused(
        "import", "a.npy", "--list", write_list("list", "ab"), *OUTPUT
    )
    assert "text has 2 lines, but a.npy has 3" in refused(
        "import", "a.npy", "--text", write_list("text", "ab"), *OUTPUT
    )
    file = imported("a.npy", "--list", write_list("list", "aba"))
    assert (file.pictures, file.rows.tolist()) == (2, [0, 1, 0])
    np.testing.assert_array_equal(lines_of(file), pooled)


def test_two_files_are_paired_by_name_and_never_by_luck(imported, refused, values):
    pooled, regions = values(5, 7), values(5, 3, 2)
    np.savez("g.npz", x=pooled, ids=NAMES)
    np.savez("s.npz", x=regions[::-1], ids=NAMES[::-1])
    np.save("short.npy", regions[:4])
    assert "same order" in refused("import", "g.npz", "s.npz", *OUTPUT)
    assert "5 lines, but short.npy has 4" in refused("import", "g.npz", "short.npy", *OUTPUT)
    file = imported("g.npz", "s.npz", "--list", write_list("list", NAMES[:2]))
    np.testing.assert_array_equal(lines_of(file), pooled[:2])
    np.testing.assert_array_equal(lines_of(file, "spatial"), regions[:2])


def test_our_own_lines_and_origin_carry_over_but_vouch_for_no_other_file(imported, refused, hdf5, values):
    pooled = values(2, 7)
    hdf5("g.h5", {"weights": "one"}, global_=pooled, rows=[1, -1, 0, 1])
    hdf5("s.h5", {"weights": "other"}, spatial=values(4, 3, 5))
    np.save("s.npy", values(4, 3, 5))
    assert "one origin" in refused("import", "g.h5", "s.h5", *OUTPUT)
    file = imported("g.h5")
    assert (file.origin, file.pictures) == (Origin(weights="one"), 2)
    np.testing.assert_array_equal(lines_of(file), [pooled[1], np.zeros(7), pooled[0], pooled[1]])
    assert not imported("g.h5", "s.npy").origin.known


@pytest.mark.parametrize(("value", "fault"), [(np.nan, "NaN"), (-1e6, "-1e+06, which overflows float16")])
def test_a_faulty_row_is_named_and_nothing_is_written(refused, values, value, fault):
    pooled = values(5, 7, dtype="f4")
    pooled[3, 2] = value
    np.save("a.npy", pooled)
    message = refused("import", "a.npy", "--list", write_list("list", NAMES), *OUTPUT)
    assert f"a.npy: row 3 (d.jpg) holds {fault}" in message


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"<!DOCTYPE html><html>", "a web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (pickle.dumps([1.0]), "pickle"),
        (b"0.1 0.2\n", "not a .npy"),
        (gzip.compress(b"0.1 0.2\n"), "Unpack it"),
    ],
)
def test_other_files_are_named_as_what_they_are(refused, content, message):
    Path("a.npy").write_bytes(content)
    assert message in refused("import", "a.npy", *OUTPUT)


def test_pickled_arrays_are_not_loaded(refused):
    np.save("a.npy", {"a.jpg": np.ones(3)})
    np.savez("a.npz", x=np.ones((2, 3)), ids=np.array(["a", "b"], dtype=object))
    for path in ("a.npy", "a.npz"):
        assert "runs code" in refused("import", path, *OUTPUT)


@pytest.mark.parametrize(
    "container", ["npy", "gzip", "npz", "hdf5", "torch", "safetensors", "matlab-5", "matlab-7.3"]
)
def test_a_file_that_is_cut_short_is_refused(refused, values, container):
    CONTAINERS[container]("source", values(5, 30, 70))
    os.truncate("source", os.path.getsize("source") - 300)
    assert "again" in refused("import", "source", *OUTPUT)


@pytest.mark.parametrize("container", ["gzip", "npz"])
def test_a_wrong_checksum_is_noticed_before_the_output_appears(refused, container):
    CONTAINERS[container]("source", np.ones((5, 30, 70)))
    content = bytearray(Path("source").read_bytes())
    content[-8 if container == "gzip" else 1000] ^= 1
    Path("source").write_bytes(content)
    flags = ("--names", write_list("all", NAMES), "--list", write_list("list", NAMES[:1]))
    assert "damaged" in refused("import", "source", *flags, *OUTPUT)


def test_an_input_is_not_overwritten_and_a_full_disk_is_foreseen(refused, hdf5, values, monkeypatch):
    hdf5("a.h5", x=values(5, 7))
    assert "also an input" in refused("import", "a.h5", "--output", "./a.h5")
    usage = shutil.disk_usage(".")._replace(free=100)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    assert "Free some space" in refused("import", "a.h5", *OUTPUT)


@pytest.mark.parametrize("container", ["npy", "npz"])
def test_memory_follows_the_block_and_not_the_file(monkeypatch, container):
    monkeypatch.setattr(copying, "BLOCK_BYTES", 1 << 20)
    CONTAINERS[container]("source", np.ones((60, 1024, 14, 14), dtype="f2"))
    tracemalloc.start()
    convert.import_features("source", "out.h5")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < os.path.getsize("source") / 4


def test_import_and_info_need_no_torch(values):
    np.save("a.npy", values(5, 7))
    script = (
        "import sys; from mmt_plugin.cli import main\n"
        "for line in 'import a.npy --output a.h5', 'info a.h5':\n"
        "    main(['features', *line.split()], standalone_mode=False)\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_multi30ks_published_layout(imported, real_data):
    folder = real_data / "multi30k"
    source = folder / "features/test_2016_flickr-resnet50-avgpool.npy"
    file = imported(source, "--list", folder / "image_splits/test_2016_flickr.txt", "--preset", "multi30k")
    assert file.ids[0] == "1007129816.jpg"
    np.testing.assert_array_equal(lines_of(file), np.load(source).astype("f2"))
