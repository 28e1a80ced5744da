"""From raw text and pictures to a data folder for fairseq's programs."""

import importlib
import logging
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike, open_raw
from mmt_plugin.overwriting import guard_inputs
from mmt_plugin.prepare.folder import OutputFolder
from mmt_plugin.prepare.settings import PictureSettings, TextSettings

if TYPE_CHECKING:
    from mmt_plugin.checkpoint.reading import Checkpoint
    from mmt_plugin.prepare.summary import Summary

logger = logging.getLogger(__name__)


@guard_inputs()
def prepare_data(
    output: PathLike,
    source_lang: str | None = None,
    target_lang: str | None = None,
    *,
    train: Sequence[PathLike] = (),
    valid: Sequence[PathLike] = (),
    test: Sequence[PathLike] = (),
    columns: Sequence[str] = (),
    like: PathLike | None = None,
    text: TextSettings | None = None,
    pictures: PictureSettings | None = None,
) -> "Summary":
    """`mmt prepare`. All input is read and checked before the first file is written."""
    from mmt_plugin.prepare.input.columns import Columns
    from mmt_plugin.prepare.input.splits import read_splits
    from mmt_plugin.prepare.pictures import read_features

    text, pictures = text or TextSettings(), pictures or PictureSettings()
    if not (train or (like and (valid or test))):
        raise InputError("Give the training text in --train, or a test set in --test with --like CHECKPOINT.")
    folder = OutputFolder(output)
    checkpoint = _read_checkpoint(like, text) if like else None
    languages = _languages(source_lang, target_lang, checkpoint)
    given = {"train": train, "valid": valid, "test": test}
    splits = read_splits(given, Columns(*languages, tuple(columns)), with_pictures=bool(pictures.images))
    features = read_features(splits, pictures)

    _import_fairseq()
    from mmt_plugin.prepare.summary import summarise
    from mmt_plugin.prepare.text import FolderText
    from mmt_plugin.prepare.vocabulary import Vocabulary

    features.claim(folder, checkpoint.record.features if checkpoint else None)
    vocabulary = Vocabulary.of_checkpoint(checkpoint, text.pretokenized) if checkpoint else None
    folder_text = FolderText(folder, splits, languages, text, vocabulary)
    features.check_tokens(lambda split: folder_text.tokens(split)[0])
    folder.begin()
    folder_text.write()
    features.write(folder)
    summary = summarise(folder.path, splits, folder_text.vocabulary, checkpoint)
    if not summary.features and any(split.pictures for split in splits):
        logger.warning("The pictures were left out. To add their features, run again with --images DIR.")
    return summary


def _import_fairseq() -> None:
    """It takes seconds, so it comes after the checks that need none. `inference` imports it quietly."""
    importlib.import_module("mmt_plugin.inference")


def _read_checkpoint(path: PathLike, text: TextSettings) -> "Checkpoint":
    if flags := [flag for flag in text.flags() if flag != "--pretokenized"]:
        raise InputError(f"--like takes the checkpoint's preprocessing. Leave out {flags[0]}.")
    open_raw(path).close()
    _import_fairseq()
    from mmt_plugin.checkpoint.reading import Checkpoint

    return Checkpoint.read(path)


def _languages(source: str | None, target: str | None, like: "Checkpoint | None") -> tuple[str, str]:
    if like:
        own = like.record.source_language, like.record.target_language
        if (source or own[0], target or own[1]) != own:
            raise InputError(f"{like.path} translates from {own[0]} to {own[1]}. Leave out -s and -t.")
        return own
    if not source or not target or source.lower() == target.lower():
        raise InputError("Give the two languages' codes, such as -s en -t de.")
    for code in (source, target):
        # fairseq puts a hyphen between the two in its files' names.
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,30}", code):
            raise InputError(f"{code!r} can't be a language's code. Write it as de or pt_BR.")
    return source, target
