"""Splitting words into pieces, joining them again, and telling from a dictionary whether they were split."""

import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from sentencepiece import SentencePieceProcessor
from subword_nmt.apply_bpe import BPE

from mmt_plugin.errors import InputError

KINDS = ("subword_nmt", "sentencepiece")
CONTINUES = "@@"  # subword-nmt: ends every piece but a word's last
STARTS = "\u2581"  # SentencePiece: starts a word's first piece

# A dictionary of whole words may hold a few odd tokens that look like pieces.
MIN_MARKED_SHARE = 0.01

_BYTE_PIECES = re.compile(r"(?:<0x[0-9A-F]{2}>)+")
_SPACE_AFTER_BYTE = re.compile(r"(?<=<0x[0-9A-F]{2}>) ")

_SENTENCEPIECE_PATHS = {
    "trainer_spec": ("input", "model_prefix", "seed_sentencepieces_file"),
    "normalizer_spec": ("normalization_rule_tsv",),
    "denormalizer_spec": ("normalization_rule_tsv",),
}


@dataclass(frozen=True)
class SubwordModel:
    """A subword-nmt codes file or a SentencePiece model, by its content."""

    kind: str
    content: bytes = field(repr=False)

    def splitter(self) -> Callable[[str], list[str]]:
        """A function from a line to its pieces."""
        if self.kind == "subword_nmt":
            bpe = BPE(io.StringIO(self.content.decode("utf-8")))
            return lambda line: bpe.segment_tokens(line.split())
        try:
            processor = SentencePieceProcessor(model_proto=self.content)
        except (RuntimeError, ValueError):
            raise InputError(
                "The SentencePiece model that preprocessing.json names is damaged. "
                "Name the .model file that spm_train wrote."
            ) from None
        return lambda line: processor.encode(line, out_type=str)


def sentencepiece_without_paths(content: bytes) -> bytes:
    """The same SentencePiece model, without the names of the files that it was trained on and saved to."""
    from google.protobuf.message import DecodeError
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    try:
        model = ModelProto.FromString(content)
    except DecodeError:
        raise InputError(
            "The checkpoint's SentencePiece model is damaged. Copy the checkpoint again."
        ) from None
    for part, settings in model.ListFields():
        for name in _SENTENCEPIECE_PATHS.get(part.name, ()):
            settings.ClearField(name)
    return model.SerializeToString()


def _continues(token: str) -> bool:
    # A bare `@@` is a word of Multi30k's German side, and no piece.
    return token.endswith(CONTINUES) and token != CONTINUES


def decode_byte_pieces(line: str) -> str:
    """SentencePiece may spell a character that it has no piece for in UTF-8: `<0xC3><0xA9>` is `é`."""
    return _BYTE_PIECES.sub(
        lambda run: bytes.fromhex(re.sub("<0x|>", "", run[0])).decode(errors="replace"), line
    )


def join_subwords(line: str, kind: str) -> str:
    """A line of pieces with spaces between them, as a line of words."""
    if kind == "subword_nmt":
        return re.sub(r"(?<=[^ ])@@(?: |$)", "", line)
    if kind == "sentencepiece":
        # Bytes first, as other pieces may spell the text `<0x41>`. A stray byte may be a line feed.
        line = decode_byte_pieces(_SPACE_AFTER_BYTE.sub("", line))
        return " ".join(line.replace(" ", "").replace(STARTS, " ").split())
    raise ValueError(f"unknown kind of subwords {kind!r}: use one of {', '.join(KINDS)}")


def detect_subwords(symbols: Iterable[str]) -> str | None:
    """The kind of pieces that a dictionary holds, or None if it holds whole words."""
    total = continuing = starting = 0
    for symbol in symbols:
        total += 1
        continuing += _continues(symbol) and bool(symbol.strip("@"))
        starting += symbol.startswith(STARTS)
    if max(continuing, starting) <= MIN_MARKED_SHARE * total:
        return None
    return "sentencepiece" if starting > continuing else "subword_nmt"


def group_into_words(tokens: Sequence[str]) -> list[list[str]]:
    """Each word of a sentence as its pieces without their markers: one piece for each token, in order."""
    words: list[list[str]] = []
    sentencepiece = any(token.startswith(STARTS) for token in tokens)
    for index, token in enumerate(tokens):
        if sentencepiece:
            starts_word, piece = token.startswith(STARTS), token.removeprefix(STARTS)
        else:
            starts_word = not _continues(tokens[index - 1])
            piece = token.removesuffix(CONTINUES) if _continues(token) else token
        if starts_word or index == 0:
            words.append([])
        words[-1].append(piece)
    return words
