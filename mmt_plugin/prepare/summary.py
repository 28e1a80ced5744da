"""What a prepared folder holds, counted from its files, and the command to run on it."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from fairseq.data.indexed_dataset import best_fitting_int_dtype

from mmt_plugin.checkpoint.reading import Checkpoint
from mmt_plugin.features.store import FeatureFile
from mmt_plugin.prepare.input.splits import Split
from mmt_plugin.prepare.vocabulary import Vocabulary
from mmt_plugin.tasks.config import MultimodalTranslationConfig


@dataclass(frozen=True)
class SplitSummary:
    """Lengths are in tokens, for the source and then the target.

    unseen: the percentage of tokens that are unknown or never occurred in training.
    in_training: the lines whose source, but for case, spaces and ASCII punctuation, is a training sentence.
    """

    name: str
    role: str
    lines: int
    mean_lengths: list[float]
    longest: int
    unseen: float
    without_picture: int | None
    in_training: int | None


@dataclass(frozen=True)
class Summary:
    splits: list[SplitSummary]
    tokens: str
    features: str | None
    next_command: str


def summarise(
    folder: Path, splits: Sequence[Split], vocabulary: Vocabulary, like: Checkpoint | None
) -> Summary:
    paths = {split.name: folder / split.feature_file for split in splits}
    files = {name: FeatureFile(path) for name, path in paths.items() if path.exists()}
    trained = {_words(line) for split in splits if split.role == "train" for line in split.source} - {""}
    rows = [_count(folder, split, vocabulary, files.get(split.name), trained) for split in splits]
    file = files.get(splits[0].name)
    shapes = [f"{kind} {' x '.join(map(str, file.shape(kind)))}" for kind in file.kinds] if file else []
    features = f"{' and '.join(shapes)}, from {file.origin.weights or 'unknown weights'}" if file else None
    return Summary(rows, _describe(vocabulary), features, _next_command(folder, rows, file, like))


def _count(
    folder: Path, split: Split, vocabulary: Vocabulary, file: FeatureFile | None, trained: set[str]
) -> SplitSummary:
    lengths, unseen = [], 0
    prefixes = split.prefixes(list(vocabulary.dictionaries))
    for prefix, dictionary in zip(prefixes, vocabulary.dictionaries.values(), strict=False):
        tokens = np.fromfile(folder / f"{prefix}.bin", best_fitting_int_dtype(len(dictionary)))
        lengths.append(np.diff(np.flatnonzero(tokens == dictionary.eos()), prepend=-1) - 1)
        unseen += int(((np.array(dictionary.count) == 0)[tokens] | (tokens == dictionary.unk())).sum())
    compared = trained and split.role != "train"
    return SplitSummary(
        split.name,
        split.role,
        len(split.source),
        [float(side.mean()) for side in lengths],
        int(np.max(lengths)),
        100 * unseen / max(1, int(np.sum(lengths))),
        int((file.rows < 0).sum()) if file else None,
        sum(_words(line) in trained for line in split.source) if compared else None,
    )


def _words(line: str) -> str:
    return re.sub(r"[\s!-/:-@\[-`{-~]+", "", line.casefold())


def _describe(vocabulary: Vocabulary) -> str:
    steps, (source, target) = vocabulary.steps, vocabulary.dictionaries.values()
    sizes = f"dictionaries of {len(source):,} and {len(target):,}"
    if source.symbols == target.symbols:
        sizes = f"one dictionary of {len(source):,}"
    if steps is None:
        return f"as given; {sizes}"
    units = {None: "whole words", "sentencepiece": "SentencePiece", "subword_nmt": "BPE"}[steps.subword_kind]
    case = "lower case" if steps.lowercase else "case kept"
    return f"{case}, {'Moses, ' * (steps.tokenizer == 'moses')}{units}; {sizes}"


def _next_command(
    folder: Path, splits: Sequence[SplitSummary], file: FeatureFile | None, like: Checkpoint | None
) -> str:
    roles = {split.role: split.name for split in reversed(splits)}
    words = [str(folder), "--user-dir", "mmt_plugin"]
    if like and "train" not in roles:
        name = roles.get("test", splits[0].name)
        words = ["fairseq-generate", *words, "--path", like.path, *["--gen-subset", name] * (name != "test")]
    else:
        by_features = "selective" if file and "spatial" in file.kinds else "gated" if file else "nmt"
        words = [
            "fairseq-train",
            *words,
            "--arch",
            like.architecture if like else f"{by_features}_transformer",
        ]
        words += ["--finetune-from-model", like.path] if like else []
        if "valid" not in roles:
            words += ["--disable-validation", "--max-epoch", "30"]
        elif roles["valid"] != "valid":
            words += ["--valid-subset", roles["valid"]]
    if any(split.without_picture for split in splits):
        words.append("--allow-missing-images")
    if (
        positions := max(split.longest for split in splits) + 1
    ) > MultimodalTranslationConfig.max_source_positions:
        words += ["--max-source-positions", str(positions), "--max-target-positions", str(positions)]
    return shlex.join(words)
