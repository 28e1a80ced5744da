"""Finding a split's text and feature files in a data folder."""

import hashlib
import itertools
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from fairseq import utils
from fairseq.data import ConcatDataset, Dictionary, LanguagePairDataset, indexed_dataset
from fairseq.tasks.translation import load_langpair_dataset

from mmt_plugin.data.binarised import check_line_breaks, check_texts, token_lines, word_counts
from mmt_plugin.data.dataset import MultimodalDataset
from mmt_plugin.data.pictures import StoredPictures, check_features, check_lines
from mmt_plugin.errors import InputError
from mmt_plugin.features.spec import FeatureSpec
from mmt_plugin.features.store import FeatureFile
from mmt_plugin.files import sha256_of


class DataFolder:
    """One binarised folder, read as the task's config says."""

    def __init__(self, path: str, cfg: Any) -> None:
        self.path, self.cfg = Path(path), cfg

    def parts(self, split: str, combine: bool) -> list[str]:
        """The split, and with `combine` also `split1`, `split2`, ..., which fairseq joins to it."""
        names = itertools.chain([split], (f"{split}{number}" for number in itertools.count(1)))
        found = list(itertools.takewhile(self._prefix, names if combine else [split]))
        if not found:
            pair = f"{self.cfg.source_lang}-{self.cfg.target_lang}"
            raise InputError(f"{self.path} has no split `{split}` for {pair}. Add it with `mmt prepare`.")
        return found

    def features(self, split: str) -> FeatureFile:
        """The feature file of a split or of one of its parts."""
        template = self.cfg.image_features or "{data}/{split}.features.h5"
        path = Path(template.replace("{split}", split).replace("{data}", str(self.path)))
        if not path.is_file():
            raise InputError(
                f"There is no feature file {path} for the split `{split}`, and this model needs pictures. "
                "Make it with `mmt features extract`, or say where it is with "
                "--image-features 'FOLDER/{split}.features.h5'."
            )
        return FeatureFile(path)

    def load(
        self, split: str, combine: bool, source: Dictionary, target: Dictionary, specs: Sequence[FeatureSpec]
    ) -> MultimodalDataset:
        """A split, with the features that `specs` describe, checked against them and against the text."""
        names = self.parts(split, combine)
        # Only the first of several parts is repeated, and fairseq's default of -1 means once.
        names = names[:1] * (max(1, self.cfg.upsample_primary) if names[1:] else 1) + names[1:]
        texts = [self._text(name, source, target, self.cfg.truncate_source) for name in names]
        files = [self._checked_features(name, source, target, specs) for name in names] if specs else []
        sources = _joined([text.src for text in texts])
        targets = None if texts[0].tgt is None else _joined([text.tgt for text in texts])
        return MultimodalDataset(
            sources,
            sources.sizes,
            source,
            targets,
            None if targets is None else targets.sizes,
            target,
            left_pad_source=self.cfg.left_pad_source,
            left_pad_target=self.cfg.left_pad_target,
            shuffle=split == self.cfg.train_subset,
            pad_to_multiple=self.cfg.required_seq_len_multiple,
            pictures=StoredPictures(files, (spec.kind for spec in specs)) if specs else None,
        )

    def text_files(self, split: str, combine: bool) -> list[Path]:
        languages = (self.cfg.source_lang, self.cfg.target_lang)
        prefixes = [self._prefix(name) for name in self.parts(split, combine)]
        files = (
            Path(f"{p}{language}{end}") for p in prefixes for language in languages for end in ("", ".bin")
        )
        return [file for file in files if file.is_file()]

    def _checked_features(
        self, name: str, source: Dictionary, target: Dictionary, specs: Sequence[FeatureSpec]
    ) -> FeatureFile:
        file = self.features(name)
        for spec in dict.fromkeys(specs):
            check_features(file, spec)
        text = self._text(name, source, target, truncate=False)
        check_line_breaks(file, word_counts(text.src), f"`{name}` in {self.path}")
        targets = None if text.tgt is None else token_lines(text.tgt, target)
        check_lines(file, list(token_lines(text.src, source)), name, self.cfg.allow_missing_images, targets)
        return file

    def _prefix(self, name: str) -> str | None:
        source, target = self.cfg.source_lang, self.cfg.target_lang
        prefixes = (f"{self.path / name}.{pair}." for pair in (f"{source}-{target}", f"{target}-{source}"))
        return next(
            (p for p in prefixes if indexed_dataset.dataset_exists(p + source, self.cfg.dataset_impl)), None
        )

    def _text(self, name: str, source: Dictionary, target: Dictionary, truncate: bool) -> LanguagePairDataset:
        cfg = self.cfg
        try:
            sides = {}
            for language, words in ((cfg.source_lang, source), (cfg.target_lang, target)):
                path = f"{self._prefix(name)}{language}"
                if indexed_dataset.dataset_exists(path, cfg.dataset_impl):
                    stored_as = cfg.dataset_impl or indexed_dataset.infer_dataset_impl(path)
                    sides[language] = indexed_dataset.make_dataset(path, stored_as, True, words), words
            check_texts(sides, f"`{name}` in {self.path}")
            return load_langpair_dataset(
                str(self.path),
                name,
                cfg.source_lang,
                source,
                cfg.target_lang,
                target,
                combine=False,
                dataset_impl=cfg.dataset_impl,
                upsample_primary=1,
                left_pad_source=cfg.left_pad_source,
                left_pad_target=cfg.left_pad_target,
                max_source_positions=cfg.max_source_positions,
                max_target_positions=cfg.max_target_positions,
                truncate_source=truncate,
            )
        except AssertionError as error:
            raise InputError(
                f"The split `{name}` in {self.path} is unusable ({error}). Binarise it again."
            ) from None


def data_folders(cfg: Any) -> list[DataFolder]:
    """The folders in DATA. Given as `a:b`, training rotates through them; other splits use the first."""
    return [DataFolder(path, cfg) for path in utils.split_paths(cfg.data)]


def text_checksum(files: Iterable[Path]) -> str:
    return hashlib.sha256(" ".join(map(sha256_of, files)).encode()).hexdigest()


def picture_checksum(files: Iterable[FeatureFile], kind: str) -> str:
    """One checksum of every line's features, in whatever order the files store them."""
    digest = hashlib.sha256()
    for file in files:
        of_rows = np.array([*(zlib.crc32(file.read(kind, [row]).data) for row in range(file.pictures)), 0])
        digest.update(of_rows[file.rows].astype("<u4").tobytes())
    return digest.hexdigest()


def _joined(parts: Sequence[Any]) -> Any:
    return parts[0] if len(parts) == 1 else ConcatDataset(parts)
