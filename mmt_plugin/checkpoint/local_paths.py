"""Taking the paths of the machine that trained a model out of what its checkpoint records."""

import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

from mmt_plugin.checkpoint.record import Record
from mmt_plugin.errors import InputError
from mmt_plugin.features.origin import Origin

logger = logging.getLogger(__name__)

# Neither a hub's `owner/name` nor an address is one.
_PATH = re.compile(
    r"""(^|[\s='"(]) (~\w*|\.{0,2}) / [\w.]                                   # /a, ~/a, ../a
      | [\w:] \\ \w                                                          # C:\a
      | (^|\s) (?!https?:) \S+ / \S+ (/|\.(pt|pth|bin|safetensors|ckpt|tar)\b)  # a/b/c, a/b.pt
    """,
    re.VERBOSE,
)
# In a SentencePiece model, by the numbers of its protocol buffer: the trainer's input, model_prefix and
# seed_sentencepieces_file, and both normalisers' normalization_rule_tsv.
_SENTENCEPIECE_PATHS = {2: (1, 2, 54), 3: (6,), 5: (6,)}


def settings_without_paths(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A model's settings, with None for those that name a file."""
    return {
        name: None
        if isinstance(value, str) and (name.endswith(("_path", "_file", "_dir")) or "/" in value)
        else value
        for name, value in settings.items()
    }


def record_without_paths(record: Record) -> Record:
    """A copy that translates alike."""
    record = replace(record)
    if record.masking and record.masking.spec.startswith("words:"):
        record.masking = replace(record.masking, spec="words")  # the words themselves are recorded
    if record.features:
        stated = asdict(record.features.origin)
        if local := [name for name, value in stated.items() if value and _PATH.search(value)]:
            logger.warning(f"The features' {' and '.join(local)} are recorded by a path, which is left out.")
            record.features = replace(record.features, origin=Origin(**stated | dict.fromkeys(local)))
    if (
        record.preprocessing
        and (subwords := record.preprocessing.subwords)
        and subwords.kind == "sentencepiece"
    ):
        subwords = replace(subwords, content=sentencepiece_without_paths(subwords.content))
        record.preprocessing = replace(record.preprocessing, subwords=subwords)
    return record


def sentencepiece_without_paths(model: bytes) -> bytes:
    """A SentencePiece model remembers the files that it was trained on and saved to."""
    kept = []
    for number, whole, content in _fields(model):
        if number in _SENTENCEPIECE_PATHS:
            content = b"".join(
                part for n, part, _ in _fields(content) if n not in _SENTENCEPIECE_PATHS[number]
            )
            whole = _varint(number << 3 | 2) + _varint(len(content)) + content
        kept.append(whole)
    return b"".join(kept)


def _fields(message: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Each field of a protocol buffer: its number, all of its bytes, and those after its tag and length."""
    position = 0

    def read_varint() -> int:
        nonlocal position
        for size, byte in enumerate(message[position : position + 10], 1):
            if byte < 0x80:
                digits, position = message[position : position + size], position + size
                return sum((digit & 0x7F) << 7 * place for place, digit in enumerate(digits))
        raise InputError("The checkpoint's SentencePiece model is damaged. Copy the checkpoint again.")

    while position < len(message):
        start = position
        number, kind = divmod(read_varint(), 8)
        if kind == 0:
            read_varint()
        size = read_varint() if kind == 2 else {1: 8, 5: 4}.get(kind, 0)
        position += size
        yield number, message[start:position], message[position - size : position]


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
