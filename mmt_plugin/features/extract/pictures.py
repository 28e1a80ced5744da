"""Finding pictures in a folder, and reading them as a network sees them."""

import os
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.ExifTags import Base

from mmt_plugin.errors import InputError
from mmt_plugin.features.lists import EXTENSIONS, loosely, without_suffix
from mmt_plugin.features.origin import PicturePreprocessing
from mmt_plugin.features.regions import region_box, split_region
from mmt_plugin.files import PathLike, open_raw

# Not every format that Pillow knows: some, such as EPS, start other programs.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "PPM", "JPEG2000")
_TIFF_MAGICS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_UNSIGNED, _WHITE_IS_ZERO = 1, 0  # values of TIFF's SampleFormat and PhotometricInterpretation
_USUAL_WHITES = (1, 2**8 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1)
_LONGEST_STRIP = 20

pillow_heif.register_heif_opener()


class UnusablePictureError(InputError):
    """A picture that is missing or broken. `reason` says which, without the name."""

    fix = "Give a whole picture, such as a JPEG or PNG file."

    def __init__(self, name: PathLike, reason: str) -> None:
        super().__init__(name, reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.args[0]}: {self.reason}. {self.fix}"


class MissingPictureError(UnusablePictureError):
    fix = "Check the path."


class UnusableRegionError(UnusablePictureError):
    """A whole picture that lacks the region that its name asks for."""

    fix = "Correct the region, or leave it out for the whole picture."


class PictureFolder:
    """Finds the file that a name means, though any part of its path differ in case or in composed accents.

    A name that fits no file as it stands may lack its extension, or have a suffix such as `#3`.
    """

    def __init__(self, folder: PathLike) -> None:
        self._listings: dict[Path, dict[str, list[str]]] = {}
        found = self._spellings(Path(), os.fspath(folder), os.path.isdir)
        if len(found) != 1:
            raise InputError(f"{folder} is not a folder. Give the folder that holds the pictures, unpacked.")
        self.folder = found[0]

    def find(self, name: str) -> Path:
        """The picture's path, for `open_picture`. It ends in the name's region, which `file_of` takes off."""
        file, region = split_region(name)
        for reading, ending in dict.fromkeys([(name, ""), (file, region), (without_suffix(file), region)]):
            matches = self._spellings(self.folder, reading, os.path.isfile)
            if len(matches) > 1:
                names = " or ".join(os.path.relpath(path, self.folder) for path in matches)
                raise UnusablePictureError(self.folder / name, f"could be {names}")
            if matches:
                return Path(f"{matches[0]}{ending}")
        if os.path.isdir(self.folder / file):
            raise UnusablePictureError(self.folder / name, "a folder, not a file")
        raise MissingPictureError(self.folder / name, "no such file")

    def _spellings(self, folder: Path, name: str, fits: Callable[[Path], bool]) -> list[Path]:
        """The name's own path if it fits, and else those that differ from it only in spelling."""
        paths, parts = [folder], Path(name.replace("\\", "/")).parts
        for exact in (folder / name, folder.joinpath(*parts)):
            if fits(exact):
                return [exact]
        for part in parts:
            paths = [
                path / entry
                for path in filter(os.path.isdir, paths)
                for entry in self._listing(path).get(loosely(part), [part])
            ]
        return sorted(filter(fits, paths))

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = defaultdict(list)
            for name in os.listdir(folder) if os.access(folder, os.R_OK) else ():
                stem, extension = os.path.splitext(loosely(name))
                listing[stem + extension].append(name)
                if extension in EXTENSIONS:
                    listing[stem].append(name)
        return self._listings[folder]


def file_of(path: PathLike) -> str:
    """The file that holds a picture: its path without any region, unless a file has that very name."""
    return os.fspath(path) if os.path.exists(path) else split_region(os.fspath(path))[0]


def open_picture(path: PathLike, *, draft: bool = False) -> Image.Image:
    """A picture, or its region, as a viewer shows it: upright, in RGB, on white where it is transparent.

    draft: a JPEG may be decoded at an eighth of its size, which is enough to find out whether it is whole.
    """
    if not os.path.exists(file_of(path)):
        path = PictureFolder(".").find(os.fspath(path))
    if os.path.exists(path):
        return _read(path, draft)
    file, region = split_region(os.fspath(path))
    picture = _read(file, draft=False)
    try:
        return picture.crop(region_box(region, picture.size))
    except ValueError as error:
        raise UnusableRegionError(path, str(error)) from None


def _read(path: PathLike, draft: bool) -> Image.Image:
    try:
        with open_raw(path) as stream:
            picture = _open(stream)
            if draft and picture.format == "JPEG":
                picture.draft(None, (1, 1))
            picture.load()
            return as_shown(picture)
    except InputError:
        raise UnusablePictureError(path, "not a file that can be read") from None
    except UnidentifiedImageError:
        reason = "not a picture, or not in a format that is read" if os.path.getsize(path) else "empty"
        raise UnusablePictureError(path, reason) from None
    except Image.DecompressionBombError:
        raise UnusablePictureError(path, "too large (over 178 million pixels)") from None
    except Exception as error:  # The decoders report damage with errors of many types.
        raise UnusablePictureError(path, f"broken ({error})") from None


def _open(stream: BinaryIO) -> Image.Image:
    Image.init()
    start = stream.read(4)
    try:
        picture = Image.open(stream, formats=[name for name in FORMATS if name in Image.OPEN])
        if not (start.startswith(b"MM") and picture.mode in ("I", "F")):
            return picture
    except UnidentifiedImageError:
        if start not in _TIFF_MAGICS:
            raise
    # Pillow has no mode for colours of 32 bits or floats of 16 or 64, and garbles packed big-endian ones.
    stream.seek(0)
    from tifffile import TiffFile

    with TiffFile(stream) as file:
        page = file.pages.first
        if page.imagewidth * page.imagelength > 2 * (Image.MAX_IMAGE_PIXELS or np.inf):
            raise Image.DecompressionBombError
        if page.photometric not in (_WHITE_IS_ZERO, 1, 2) or page.samplesperpixel > 4:  # neither grey nor RGB
            raise UnidentifiedImageError
        values = np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()
        shown = _in_8_bits(values, page.photometric)
        shown.getexif()[Base.Orientation] = page.tags.valueof("Orientation", 1)
        return shown


def as_shown(picture: Image.Image) -> Image.Image:
    """Apply the EXIF rotation and convert any mode to RGB."""
    tags = dict(picture.getexif()) if picture.format == "TIFF" else {}
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith(("I", "F")):
        # Pillow clips these greys to 0..255 instead of scaling them, and reads all 32-bit ones as signed.
        values = np.asarray(picture)
        if tags and picture.mode == "I" and tags.get(Base.SampleFormat, _UNSIGNED) == _UNSIGNED:
            values = values.view(np.uint32)
        picture = _in_8_bits(values, tags.get(Base.PhotometricInterpretation))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert("RGB")


def _in_8_bits(values: NDArray[Any], photometric: int | None) -> Image.Image:
    scaled = _scaled(values)
    return Image.fromarray(255 - scaled if photometric == _WHITE_IS_ZERO else scaled)


def _scaled(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Deep samples as 0..255. Their file does not say which value is white, so the values must.

    It is the usual white of which the brightest value is over a sixteenth, or else that value itself.
    """
    finite = values[np.isfinite(values)]
    black, brightest = float(finite.min(initial=0)), float(finite.max(initial=0))
    if values.dtype.str[1:] == "u2" and brightest > 255:
        return (values >> 8).astype(np.uint8)
    usual = (white for white in _USUAL_WHITES if black == 0 and white / 16 < brightest <= white)
    scaled = (values.astype(np.float32) - black) * (255 / (next(usual, brightest) - black or 1))
    return np.nan_to_num(scaled).clip(0, 255).round().astype(np.uint8)


def crop_picture(picture: Image.Image, preprocessing: PicturePreprocessing) -> NDArray[np.uint8]:
    """The part of an RGB picture that the network sees: crop x crop x 3."""
    from torchvision.transforms.functional import InterpolationMode, center_crop, resize

    side, interpolation = preprocessing.resize, InterpolationMode(preprocessing.interpolation)
    if preprocessing.mode == "border":
        from timm.data.transforms import CenterCropOrPad

        ratio = max(picture.size) / side
        size = [max(1, round(length / ratio)) for length in (picture.height, picture.width)]
        red, green, blue = (round(255 * value) for value in preprocessing.mean)
        picture = resize(picture, size, interpolation)
        return np.asarray(CenterCropOrPad(preprocessing.crop, (red, green, blue))(picture))
    if preprocessing.mode == "squash":
        picture = resize(picture, [side, side], interpolation)
    else:
        # Enlarging all of a thin strip could take gigabytes, and only its middle is kept.
        longest = _LONGEST_STRIP * min(picture.size)
        picture = center_crop(picture, [min(picture.height, longest), min(picture.width, longest)])
        picture = resize(picture, side, interpolation)
    return np.asarray(center_crop(picture, preprocessing.crop))
