"""Telling a file's format from its first bytes, and naming what people save in place of a table."""

import re

from mmt_plugin.embeddings.formats.fasttext_model import is_fasttext
from mmt_plugin.embeddings.formats.text import HEADER, sample_lines, usual_dim
from mmt_plugin.errors import InputError
from mmt_plugin.file_types import refuse_stand_in

_NO_WORDS = "Save the words with their vectors as word2vec text."
# The pattern at the file's start, and what to say about it.
_OTHER_FILES = {
    rb"\x80[\x02-\x05]": (
        "a Python pickle, and loading one runs code from it. If gensim saved it and you trust its source, "
        "give it to `mmt embeddings` with --format gensim."
    ),
    rb"PK\x03\x04|\x1f\x8b": "an archive inside an archive. Unpack it and give the table inside.",
    rb"\x93NUMPY": f"a NumPy array, which has no words. {_NO_WORDS}",
    rb"\x89HDF": f"an HDF5 file. {_NO_WORDS}",
    rb"[^\n]*\r[^\s][^\n]*\Z": "text whose lines end in carriage returns. Convert it (tr '\\r' '\\n').",
}
_ENDS_IN_NUMBER = re.compile(rb"[ \t][-+]?(\d*\.?\d+\.?(e[-+]?\d+)?|nan|inf)\Z", re.IGNORECASE)
_PLAIN_TEXT = re.compile(r"[^\x00-\x08\x0e-\x1f\ufffd]{16,}")


def detect_format(head: bytes, name: str) -> str:
    """`text`, `binary` or `fasttext`; anything else raises an InputError that says what the file is."""
    if is_fasttext(head):
        return "fasttext"
    if header := HEADER.match(head):
        return "text" if _is_text(head[header.end() :]) else "binary"
    dim = usual_dim(head)
    # Tables do start with words like "<html>", so a page is known by its lack of numbers too.
    if dim < 2 or b"\0" in head[:512] or b"\n" not in head:
        refuse_stand_in(head if head.strip() else b"", name, "a table of word vectors")
        for pattern, description in _OTHER_FILES.items():
            if re.match(pattern, head[: 1 << 14]):
                raise InputError(f"{name} is {description}")
    if dim == 1 and all(line.split()[-1].isdigit() for line in sample_lines(head)):
        raise InputError(f"{name} is a dictionary of words and counts. Give a table of word vectors.")
    # Without a header, one number a line is far likelier to be prose or scores than a table.
    if dim < 2:
        first_line = head.strip().partition(b"\n")[0][:60].decode("utf-8", "replace")
        raise InputError(
            f"{name} is not a table of word vectors: it starts with {first_line!r}. Give a word2vec, "
            "GloVe or fastText file; in text, each line is a word and numbers like -0.25, divided by spaces."
        )
    return "text"


def _is_text(body: bytes) -> bool:
    """Whether the rows after a header are text. Faulty text must count too, to get the right message."""
    lines = sample_lines(body)
    ending_in_number = sum(bool(_ENDS_IN_NUMBER.search(line[-64:])) for line in lines)
    if 2 * ending_in_number >= len(lines):
        return True
    return bool(_PLAIN_TEXT.fullmatch(body[:4096].decode("utf-8", "replace").rstrip("\ufffd")))
