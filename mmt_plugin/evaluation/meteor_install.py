"""Fetching the official METEOR 1.5 release."""

import ftplib
import logging
import os
import shutil
import tarfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import pooch

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.meteor import Meteor
from mmt_plugin.evaluation.meteor.program import JAR_NAME, MeteorFailed, find_java, install_folder
from mmt_plugin.files import PathLike, decompressed, open_raw, sha256_of
from mmt_plugin.progress import progress
from mmt_plugin.scratch import scratch_folder

logger = logging.getLogger(__name__)

RELEASE_URL = "https://www.cs.cmu.edu/~alavie/METEOR/download/meteor-1.5.tar.gz"
MAX_BYTES = 2 << 30
MAX_MEMBERS = 10_000


def install_meteor(url: str = RELEASE_URL, folder: PathLike | None = None, sha256: str | None = None) -> Path:
    """Fetch the release (a .tar.gz, by address or path), unpack it, check that it runs; return the jar.

    `folder` appears whole or not at all. A working copy that is already there is kept.
    """
    target = Path(folder or install_folder()).expanduser().resolve()
    find_java()
    if (target / JAR_NAME).is_file():
        try:
            _check_runs(target / JAR_NAME)
        except InputError as error:
            raise InputError(f"{target} holds a copy that does not work. Remove it first. {error}") from None
        logger.info("METEOR is already in %s, and it runs. To fetch it anew, remove that folder.", target)
        return target / JAR_NAME
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} is there already and does not hold METEOR. Give a new or empty folder.")
    with scratch_folder(target.parent) as scratch:
        source = unquote(url.removeprefix("file://")) if url.startswith("file://") else url
        archive = _download(url, scratch) if "://" in source else Path(source)
        found = sha256_of(archive)
        if sha256 and found != sha256.strip().lower():
            raise InputError(f"{url} has the SHA-256 {found}, not {sha256}. Check both, and run again.")
        jar = _unpack(archive, Path(scratch, "unpacked"), url)
        try:
            _check_runs(jar)
        except MeteorFailed as failure:
            raise InputError(
                f"{url} gave a METEOR that does not work (it {failure.cause}). Check --url and Java."
            ) from None
        os.replace(jar.parent, target)
    logger.info("METEOR 1.5 is installed, and it runs. The archive's SHA-256 was %s.", found)
    return target / JAR_NAME


class _DownloadMeter:
    """A progress bar as pooch wants one. It stops a download that is too large, which pooch can't."""

    def __init__(self, url: str, advance: Callable[[float], None]) -> None:
        self.url, self.advance = url, advance
        self.reset()

    def update(self, size: int) -> None:
        self.done += size
        if max(self.done, self.total) > MAX_BYTES:
            raise _too_large(self.url)
        self.advance(size / self.total if self.total else 0)

    def reset(self) -> None:
        self.done = self.total = 0

    close = reset


def _download(url: str, folder: Path) -> Path:
    pooch.get_logger().setLevel(logging.WARNING)  # its notes are for programmers
    try:
        with progress("Fetching METEOR", 1) as advance:
            return Path(
                pooch.retrieve(url, None, "release.tar.gz", folder, progressbar=_DownloadMeter(url, advance))
            )
    except (OSError, ValueError, EOFError, ftplib.Error) as error:
        raise InputError(
            f"{url} can't be fetched to {folder.parent}: {error}. "
            "Run again, or get meteor-1.5.tar.gz in another way and give its path in --url."
        ) from None


def _unpack(archive: Path, folder: Path, name: str) -> Path:
    """Copy out the archive's plain files, never links or devices, and return the jar among them."""
    size = 0
    try:
        with (
            open_raw(archive) as raw,
            decompressed(raw, name) as stream,
            tarfile.open(fileobj=stream, mode="r|") as release,
        ):
            for count, member in enumerate(release, 1):
                path = PurePosixPath(member.name.replace("\\", "/"))
                if path.is_absolute() or ".." in path.parts:
                    raise InputError(f"{name} would write outside its folder ({member.name}). Check --url.")
                size += member.size
                if size > MAX_BYTES or count > MAX_MEMBERS:
                    raise _too_large(name)
                if member.isfile() and (content := release.extractfile(member)):
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    with open(folder / path, "wb") as file:
                        shutil.copyfileobj(content, file)
            # gzip's checksum comes after the archive's end.
            stream.read(1 << 20)
    except tarfile.TarError:
        raise InputError(f"{name} is not a whole .tar.gz archive. Check --url, and run again.") from None
    jar = min(folder.rglob(JAR_NAME), key=lambda path: len(path.parts), default=None)
    if jar is None:
        raise InputError(f"{name} does not hold {JAR_NAME}. Give the official release in --url.")
    return jar


def _too_large(name: str) -> InputError:
    return InputError(
        f"{name} is over {MAX_BYTES >> 30} GB or {MAX_MEMBERS:,} files, so it is not METEOR. Check --url."
    )


def _check_runs(jar: Path) -> None:
    sentence = ["ein hund läuft über die wiese ."]
    value = Meteor.load("de", jar).score(sentence, sentence).value
    if abs(value - 100) > 1e-6:
        raise MeteorFailed(jar, f"gives a perfect translation {value:.1f}, not 100")
