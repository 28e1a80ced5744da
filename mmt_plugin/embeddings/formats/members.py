"""Finding the table among the files of a zip archive."""

from mmt_plugin.embeddings.formats.detect import detect_format
from mmt_plugin.embeddings.formats.text import as_utf8
from mmt_plugin.errors import InputError
from mmt_plugin.file_types import Archive
from mmt_plugin.files import decompressed

MAX_MEMBERS = 1000
LISTED_MEMBERS = 30


def choose_member(archive: Archive, member: str | None) -> str:
    """The full name of `member`, or of the archive's only table."""
    names, path = archive.names, archive.path
    if member is not None:
        matches = [member] if member in names else [name for name in names if name.endswith("/" + member)]
        if len(matches) != 1:
            raise InputError(f"{path} has no member {member!r}. Give --member one of:{_listing(names)}")
        return matches[0]
    if len(names) > MAX_MEMBERS:
        raise InputError(f"{path} holds over {MAX_MEMBERS:,} files. Name the table with --member.")
    tables = names if len(names) == 1 else [name for name in names if _is_table(archive, name)]
    if not tables:
        raise InputError(f"{path} holds no table of word vectors. Check the path.{_listing(names)}")
    if len(tables) > 1:
        raise InputError(
            f"{path} holds {len(tables)} tables. Choose one with `mmt embeddings prepare --member NAME`:"
            + _listing(tables)
        )
    return tables[0]


def _is_table(archive: Archive, member: str) -> bool:
    with archive.open(member) as raw, decompressed(raw, archive.label(member)) as stream:
        try:
            detect_format(as_utf8(stream, member).peek(), member)
        except InputError:
            return False
    return True


def _listing(names: list[str]) -> str:
    more = [f"and {len(names) - LISTED_MEMBERS} more"] if len(names) > LISTED_MEMBERS else []
    return "".join(f"\n  {name}" for name in names[:LISTED_MEMBERS] + more)
