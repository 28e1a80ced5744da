"""The escapes that Moses's tokeniser puts in place of its decoder's special characters.

sacremoses has these too, but importing it would hold up `mmt score` and `mmt embeddings prepare`.
"""

import re

_ESCAPES = {
    "&": "&amp;",
    "|": "&#124;",
    "<": "&lt;",
    ">": "&gt;",
    "'": "&apos;",
    '"': "&quot;",
    "[": "&#91;",
    "]": "&#93;",
}
_CHARACTERS = {escape: character for character, escape in _ESCAPES.items()}
_ANY_CHARACTER = re.compile("|".join(map(re.escape, _ESCAPES)))
_ANY_ESCAPE = re.compile("|".join(_CHARACTERS))


def escape_moses(text: str) -> str:
    """`'s` as `&apos;s`."""
    return _ANY_CHARACTER.sub(lambda match: _ESCAPES[match[0]], text)


def unescape_moses(text: str) -> str:
    """`&apos;s` as `'s`."""
    return _ANY_ESCAPE.sub(lambda match: _CHARACTERS[match[0]], text)
