from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from mmt_plugin.features.extract.pictures import (
    PictureFolder,
    UnusablePictureError,
    crop_picture,
    open_picture,
)
from mmt_plugin.features.lists import read_split
from mmt_plugin.features.origin import PicturePreprocessing


@pytest.mark.parametrize(
    ("mode", "colour", "name", "shown"),
    [
        ("L", 100, "a.jpg", (100, 100, 100)),
        ("1", 1, "a.png", (255, 255, 255)),
        ("I;16", 100 * 257, "a.png", (100, 100, 100)),
        ("CMYK", (255, 0, 0, 0), "a.jpg", (0, 255, 255)),
        ("RGBA", (200, 0, 0, 0), "a.png", (255, 255, 255)),
        ("RGBA", (0, 0, 0, 51), "a.png", (204, 204, 204)),
        ("LA", (0, 51), "a.png", (204, 204, 204)),
        ("P", (10, 20, 30), "a.gif", (10, 20, 30)),
    ],
)
def test_every_mode_is_read_as_a_viewer_shows_it(mode, colour, name, shown):
    Image.new(mode, (5, 3), colour).save(name)
    np.testing.assert_allclose(open_picture(name), np.full((3, 5, 3), shown), atol=1)


@pytest.mark.parametrize("colours", [1, 3])
@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [
        *(("f4", 0, white) for white in (0.01, 1, 1.02, 255, 300, 65535)),
        *(("i4", 0, white) for white in (255, 4095, 65535, 2**31 - 1)),
        *(("f2", 0, 1), ("f8", 0, 1), ("f4", -1, 1), ("i2", -32768, 32767)),
        *(("u4", 0, 255), ("u4", 0, 2**32 - 1), ("u2", 0, 65535)),
    ],
)
def test_deep_tiffs_keep_their_picture(dtype, black, white, colours):
    shown = np.linspace(0, 255, 24 * colours).round().reshape(4, 6, colours)
    values = (black + shown / 255 * (white - black)).astype(dtype).squeeze()
    tifffile.imwrite("a.tif", values, photometric="rgb" if colours == 3 else "minisblack")
    np.testing.assert_allclose(open_picture("a.tif"), np.broadcast_to(shown, (4, 6, 3)), atol=1)


@pytest.mark.parametrize("dtype", [">f4", ">i4", "<f4", "<u2"])
@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite"])
def test_a_deep_tiffs_byte_order_and_inversion_are_followed(dtype, photometric):
    values = np.array([[0, 51, 255]], dtype=dtype)
    tifffile.imwrite("a.tif", values, byteorder=dtype[0], compression="zlib", photometric=photometric)
    shown = [0, 51, 255] if photometric == "minisblack" else [255, 204, 0]
    assert np.asarray(open_picture("a.tif"))[0, :, 0].tolist() == shown


@pytest.mark.parametrize(("mode", "grey"), [("F", 0.4), ("F", 102), ("I", 102), ("I;16", 102)])
def test_a_deep_grey_is_not_made_white_or_black(mode, grey):
    Image.new(mode, (5, 3), grey).save("a.tif")
    assert open_picture("a.tif").getpixel((0, 0)) == (102, 102, 102)


@pytest.mark.parametrize("name", ["a.heic", "a.avif"])
def test_a_phones_formats_are_read_upright(scene, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    scene(0).transpose(Image.Transpose.ROTATE_90).save(name, exif=exif.tobytes(), quality=95)
    assert np.abs(np.asarray(open_picture(PictureFolder(".").find("A")), int) - scene(0)).mean() < 5


def test_a_transparent_colour_of_a_palette_is_white():
    Image.new("P", (5, 3), (10, 20, 30)).save("a.png", transparency=0)
    assert open_picture("a.png").getpixel((0, 0)) == (255, 255, 255)


def test_exif_rotation_is_applied(scene):
    exif = Image.Exif()
    exif[0x0112] = 6
    scene(0).transpose(Image.Transpose.ROTATE_90).save("a.png", exif=exif)
    np.testing.assert_array_equal(open_picture("a.png"), scene(0))


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize("draft", [True, False])
def test_a_picture_that_is_cut_short_is_broken(scene, name, draft):
    scene(0, (300, 200)).save(name)
    Path(name).write_bytes(Path(name).read_bytes()[:-900])
    with pytest.raises(UnusablePictureError, match=f"{name}: broken"):
        open_picture(name, draft=draft)


def test_a_thin_strip_is_cropped_at_its_middle():
    strip = Image.new("RGB", (60_000, 1), "red")
    strip.paste("blue", (29_990, 0, 30_010, 1))
    assert (crop_picture(strip, PicturePreprocessing()) == (0, 0, 255)).all()


def test_names_are_found_despite_case_extension_and_accents():
    Path("sub").mkdir()
    for name in ("A.JPG", "b.jpg", "b.png", "cafe\u0301.png", "sub/1.5.jpeg", "A.txt"):
        Path(name).touch()
    folder = PictureFolder(".")
    found = [str(folder.find(name)) for name in ("a.jpg", "A", "b.png", "caf\u00e9.png", "sub\\1.5")]
    assert found == ["A.JPG", "A.JPG", "b.png", "cafe\u0301.png", "sub/1.5.jpeg"]
    for name, reason in (
        ("b", "could be b.jpg or b.png"),
        ("sub", "not a file"),
        ("x" * 999, "no such file"),
    ):
        with pytest.raises(UnusablePictureError, match=reason):
            open_picture(folder.find(name))


def test_a_hash_is_a_suffix_only_after_an_extension_and_if_no_file_has_it():
    names = ["scan.jpg", "scan#2.jpg", "my.scan.jpg", "my.scan#2.jpg", "scan.jpg#5", "set.2016#1/scan.jpg"]
    Path("set.2016#1").mkdir()
    for name in names:
        Path(name).touch()
    Path("list").write_text("\n".join([*names, "scan#2", "scan#2.jpg#7", "scan.jpg#2"]))
    folder = PictureFolder(".")
    found = [str(folder.find(name)) for name in read_split("list", None)[0]]
    assert found == [*names, "scan#2.jpg", "scan#2.jpg", "scan.jpg"]
    for name in ("scan#3", "scan#3.jpg", "scan.jpg#3.jpg"):
        with pytest.raises(UnusablePictureError, match="no such file"):
            folder.find(name)


@pytest.mark.parametrize(("stored", "typed"), [("e\u0301", "\u00e9"), ("\u00e9", "E\u0301")])
def test_accents_and_case_may_differ_in_any_part_of_a_path(scene, tmp_path, stored, typed):
    path = Path(f"{stored}/{stored}/{stored}.png")
    path.parent.mkdir(parents=True)
    scene(0).save(path)
    assert PictureFolder(typed).find(f"{typed}\\{typed}.png") == path
    np.testing.assert_array_equal(open_picture(tmp_path / typed / typed / f"{typed}.png"), scene(0))


@pytest.mark.parametrize(
    ("listed", "text", "names", "lengths"),
    [
        ('\ufeffa.jpg#12\r\n "b #1.JPEG" \r\nc#3\r\n\r\n', None, ["a.jpg#12", "b #1.JPEG", "c#3"], None),
        ("a.jpg#0\tA dog.\nA cat.\tb.jpg\n", None, ["a.jpg#0", "b.jpg"], None),
        ("\na\n \nb", None, ["", "a", "", "b"], None),
        ("a\nb\n\n", "x\u00a0y\tz\nw\n\n", ["a", "b"], [3, 1]),
        ("a\nb\n", "x\n\n", ["a", "b"], [1, 0]),
        ("a\n\n", "x\ny z\n", ["a", ""], [1, 2]),
    ],
)
def test_lists_keep_every_line_of_the_split(listed, text, names, lengths):
    Path("list").write_bytes(listed.encode())
    Path("text").write_bytes((text or "").encode())
    found, record = read_split("list", text and "text")
    assert (found, record.lengths if record.lengths is None else record.lengths.tolist()) == (names, lengths)
