from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mmt_plugin.data.picture_files import PictureFinder
from mmt_plugin.features.extract.pictures import UnusablePictureError, open_picture
from mmt_plugin.features.store import FeatureFile


@pytest.fixture
def pixels(scene):
    scene(0, (60, 44)).save("a.png")
    return np.asarray(Image.open("a.png"))


@pytest.mark.parametrize(
    ("name", "rows", "columns"),
    [
        ("a.png#xywh=10,5,20,30", (5, 35), (10, 30)),
        ("A#XYWH=pixel: 10.0, 5, 20, 30", (5, 35), (10, 30)),
        ("a.png#367178#xywh=10,5,20,30", (5, 35), (10, 30)),
        ("a.png#t=1&xywh=10.9,5,19.1,30", (5, 35), (10, 30)),
        ("a.png#xywh=percent:25,10,50,30", (4, 18), (15, 45)),  # 4.4 rounds down, and 13.2 up
        ("a.png#xywh=50,-4,100,10", (0, 6), (50, 60)),
        ("a.png#367178", (0, 44), (0, 60)),
    ],
)
def test_a_region_is_the_picture(pixels, name, rows, columns):
    np.testing.assert_array_equal(open_picture(name), pixels[slice(*rows), slice(*columns)])


@pytest.mark.parametrize(
    ("region", "message"),
    [
        ("xywh=60,0,5,5", "outside the picture, which is 60 wide and 44 high"),
        ("xywh=percent:0,100,5,5", "outside"),
        ("xywh=0,-5,5,5", "outside"),
        ("xywh=1,1,0,5", "empty"),
        ("xywh=1,1,5,-1", "empty"),
        *(
            (text, "write #xywh=X,Y,W,H")
            for text in ("xywh=1,2,3", "xywh:1,2,3,4", "xywh=1,2,3,4 5", "xywh=,,,")
        ),
    ],
)
def test_a_faulty_region_is_not_replaced_by_the_whole_picture(pixels, region, message):
    with pytest.raises(UnusablePictureError, match=f"a.png#{region}: .*{message}.*Correct the region"):
        open_picture(f"a.png#{region}", draft=True)


def test_a_region_counts_in_the_upright_picture_at_its_full_size(scene):
    exif = Image.Exif()
    exif[0x0112] = 6
    scene(0, (160, 80)).save("a.jpg", exif=exif)
    upright = np.rot90(np.asarray(Image.open("a.jpg")), -1)
    np.testing.assert_array_equal(open_picture("a.jpg#xywh=8,120,30,20", draft=True), upright[120:140, 8:38])


def test_a_file_with_the_very_name_is_not_cropped(pixels):
    Image.new("RGB", (7, 9)).save("a.png#xywh=1,1,2,2", "PNG")
    assert open_picture(PictureFinder(".").find("a.png#xywh=1,1,2,2")).size == (7, 9)


def test_a_line_names_a_region_in_either_column(pixels):
    finder, name = PictureFinder(".", Path.cwd()), "a.png#xywh=1,2,3,4"
    for line in (f"A dog.\t{name}", f'"{name}"\tA dog.'):
        assert finder.split(line, has_picture=False) == ("A dog.", name)
    assert open_picture(finder.find(name)).size == (3, 4)


def test_regions_are_extracted_as_files_of_their_own_would_be(mmt, refused, pixels):
    Image.fromarray(pixels[5:35, 10:30]).save("cut.png")
    names = [
        "a.png#xywh=10,5,20,30",
        "a.png#7",
        "a.png#xywh=0,0,9,9",
        "a.png#xywh=pixel:10,5,20,30",
        "cut.png",
    ]
    Path("list").write_text("\n".join([*names, "a.png#xywh=99,0,1,1"]))
    command = ["extract", "--images", ".", "--list", "list", "--batch-size", 1]
    command += ["--backbone", "resnet18", "--weights", "random:1", "--preprocessing", "resize=32 crop=32"]
    command += ["--output", "out.h5"]
    assert "line 6: a.png#xywh=99,0,1,1: a region outside" in refused(*command)
    mmt("features", *command, "--allow-missing-images")
    file = FeatureFile("out.h5")
    assert (file.rows.tolist(), file.ids) == ([0, 1, 2, 0, 3, -1], [names[0], "a.png", names[2], "cut.png"])
    region, whole, other, cut = file.read("global", [0, 1, 2, 3]).tolist()
    assert region == cut and len({tuple(region), tuple(whole), tuple(other)}) == 3

    Path("list").write_text(names[0])
    assert "also an input" in refused(*command[:-1], "a.png")


def test_imported_rows_are_matched_by_their_regions(mmt, refused, values):
    np.save("rows.npy", rows := values(3, 8))
    Path("names").write_text("a.jpg#xywh=1,2,3,4\na.jpg\na.jpg#xywh=5,6,7,8\n")
    command = ["import", "rows.npy", "--names", "names", "--list", "list", "--output", "out.h5"]
    Path("list").write_text("a.jpg#xywh=9,9,9,9\na.jpg\n")
    assert "line 1: a.jpg#xywh=9,9,9,9: not in" in refused(*command)
    Path("list").write_text("A.JPG#xywh=pixel:5,6,7,8\na.jpg#3\na#xywh=1,2,3,4\n")
    mmt("features", *command)
    file = FeatureFile("out.h5")
    np.testing.assert_array_equal(file.read("global", file.rows), rows[::-1])
