import errno
import fcntl
import functools
import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from mmt_plugin.errors import InputError
from mmt_plugin.features import extract
from mmt_plugin.features.backbone import Backbone
from mmt_plugin.features.extract import networks
from mmt_plugin.features.store import FeatureFile
from tests.flags import override

COMMAND = (
    *("extract", "--images", "pictures", "--list", "list", "--output", "out.h5", "--batch-size", 2),
    *("--backbone", "resnet18", "--weights", "random:1", "--preprocessing", "resize=36 crop=32"),
)
NAMES = [f"{index}.jpg" for index in range(7)]
seeded_once = functools.cache(networks._seeded)


@pytest.fixture(autouse=True)
def pictures(in_scratch_folder, scene, monkeypatch):
    monkeypatch.setattr(networks, "_seeded", seeded_once)
    Path("pictures").mkdir()
    for index, name in enumerate(NAMES):
        scene(index).save(f"pictures/{name}")
    Path("list").write_text("\n".join(NAMES))


@pytest.fixture
def batches(monkeypatch):
    """The sizes of the batches that are computed. `interrupt` is called before the third."""

    class Batches(list):
        interrupt = None

    sizes, compute = Batches(), Backbone.features_of_crops

    def counted(self, crops, kinds):
        if len(sizes) == 2 and sizes.interrupt:
            interrupt, sizes.interrupt = sizes.interrupt, None
            interrupt()
        sizes.append(len(crops))
        return compute(self, crops, kinds)

    monkeypatch.setattr(Backbone, "features_of_crops", counted)
    return sizes


def ctrl_c():
    raise KeyboardInterrupt


def assert_lines_have(names):
    """Each line of the output has the features that its picture gives alone, as in `translate --image`."""
    file = FeatureFile("out.h5")
    network = Backbone.from_origin(file.origin)
    for name, row in zip(names, file.rows, strict=True):
        assert (row == -1) == (name is None)
        for kind, alone in network.features([f"pictures/{name}"], file.kinds).items() if name else ():
            np.testing.assert_allclose(file.read(kind, [row]), alone, rtol=1e-3, atol=1e-4)


def test_each_picture_is_computed_once_and_stored_as_documented(mmt, batches):
    os.rename("pictures/2.jpg", "pictures/2.JPG")
    Path("list").write_bytes(b"\xef\xbb\xbf3.jpg#7\r\n2.jpg\r\n3.jpg#8\r\n0.jpg\r\n2.JPG\r\n\r\n")
    Path("text").write_text("a b\nc\nd e f\n\ng\n")
    result = mmt("features", *COMMAND, "--text", "text")
    assert result.stdout == "Wrote out.h5: 5 lines, 3 pictures; global 512, spatial 4 x 256.\n"
    assert batches == [2, 1]
    with h5py.File("out.h5") as file:
        layout = {name: (dataset.shape, dataset.dtype, dataset.chunks) for name, dataset in file.items()}
        assert layout == {
            "global": ((3, 512), "f2", None),
            "spatial": ((3, 4, 256), "f2", None),
            "ids": ((3,), object, None),
            "rows": ((5,), "i4", None),
            "lengths": ((5,), "i4", None),
            "sentences": ((5,), "u4", None),
        }
        assert file["ids"].asstr()[()].tolist() == ["3.jpg", "2.jpg", "0.jpg"]
        assert file["lengths"][()].tolist() == [2, 1, 3, 0, 1]
        assert file["spatial"].attrs["grid"].tolist() == [2, 2]
        assert [file.attrs[key] for key in ("format_version", "backbone", "weights")] == [
            1,
            "resnet18",
            "random:1",
        ]
    assert_lines_have(["3.jpg", "2.JPG", "3.jpg", "0.jpg", "2.JPG"])
    assert sorted(os.listdir()) == ["list", "out.h5", "pictures", "text"]


def test_all_faults_come_in_one_message_or_are_marked_absent(mmt, refused):
    Path("pictures/1.jpg").write_text("<html>")
    Path("pictures/2.jpg").write_bytes(Path("pictures/2.jpg").read_bytes()[:-50])
    Path("pictures/3.jpg").write_bytes(b"")
    Path("list").write_text("0.jpg\n1.jpg\n\n2.jpg\n3.jpg\nno.jpg\n4.jpg\nno.jpg\n")
    message = refused(*COMMAND)
    for part in (
        *("6 of the 8 lines", "line 2: 1.jpg: not a picture", "line 3: blank", "line 4: 2.jpg: broken"),
        *("line 5: 3.jpg: empty", "lines 6, 8: no.jpg: no such file", "--allow-missing-images"),
    ):
        assert part in message
    assert "6 of the 8" in mmt("features", *COMMAND, "--allow-missing-images", "--kinds", "spatial").stderr
    assert FeatureFile("out.h5").kinds == ("spatial",)
    assert_lines_have(["0.jpg", None, None, None, None, None, "4.jpg", None])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--images", ".", "--allow-missing-images"), "No picture of list is in ."),
        (("--images", "list"), "list is not a folder"),
        (("--output", "list"), "also an input"),
        (("--output", "pictures/0.jpg"), "also an input"),
        (("--output", "pictures"), "is a folder"),
        (("--output", "list/out.h5"), "can't be written"),
        (("--text", os.devnull), "has 0 lines, but list has 7"),
        (("--list", os.devnull), "names no picture"),
        (("--kinds", "local"), "global, spatial or both"),
    ],
)
def test_bad_arguments_are_refused(refused, flags, message):
    assert message in refused("extract", *override(COMMAND[1:], flags))


def test_an_interrupted_run_goes_on_where_it_stopped(mmt, batches):
    batches.interrupt = ctrl_c
    assert mmt("features", *COMMAND).exit_code == 130
    assert not Path("out.h5").exists()
    with pytest.raises(InputError, match="unfinished extraction"):
        FeatureFile("out.h5.partial")
    assert "after 4 of 7" in mmt("features", *COMMAND, "--text", "list").stderr
    assert batches == [2, 2, 2, 1]
    assert FeatureFile("out.h5").lengths.tolist() == [1] * 7
    assert not Path("out.h5.partial").exists()
    assert_lines_have(NAMES)


def test_a_killed_run_goes_on_from_its_last_count(mmt, batches, monkeypatch):
    monkeypatch.setattr(extract, "SAVE_EVERY_SECONDS", 0)
    batches.interrupt = lambda: shutil.copy("out.h5.partial", "as-a-kill-leaves-it")
    mmt("features", *COMMAND)
    os.remove("out.h5")
    os.rename("as-a-kill-leaves-it", "out.h5.partial")
    assert "after 4 of 7" in mmt("features", *COMMAND).stderr
    assert_lines_have(NAMES)


@pytest.mark.parametrize("change", ["list", "weights", "kinds", "picture", "damage"])
def test_nothing_is_taken_over_from_another_extraction(mmt, batches, scene, change):
    batches.interrupt = ctrl_c
    mmt("features", *COMMAND)
    names = NAMES[::-1] if change == "list" else NAMES
    Path("list").write_text("\n".join(names))
    if change == "picture":
        scene(99).save("pictures/0.jpg")
    if change == "damage":
        os.truncate("out.h5.partial", 5000)
    flags = {"weights": ("--weights", "random:2"), "kinds": ("--kinds", "global")}.get(change, ())
    assert "starting again" in mmt("features", "extract", *override(COMMAND[1:], flags)).stderr
    assert sum(batches) == 4 + 7
    assert_lines_have(names)


def test_two_runs_do_not_write_one_file(refused):
    with open("out.h5.partial", "w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "Another process is writing out.h5" in refused(*COMMAND)


def test_a_full_disk_keeps_the_old_output_and_the_work_done(mmt, batches):
    def disk_full():
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("out.h5").write_text("old")
    batches.interrupt = disk_full
    result = mmt("features", *COMMAND)
    assert (result.exit_code, Path("out.h5").read_text()) == (2, "old")
    assert "keeps 4 pictures" in result.stderr
    assert "Free some space" in result.stderr
