"""From tables of word vectors to the file that a model starts from: look up, debias, reduce, scale, join."""

import json
import math
import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from mmt_plugin.embeddings.debias import all_but_the_top, localized_centering
from mmt_plugin.embeddings.formats.base import Matrix
from mmt_plugin.embeddings.measures.geometry import mean_length, reduce_dimensions
from mmt_plugin.embeddings.reading import VectorTable, open_vectors
from mmt_plugin.embeddings.settings import PrepareSettings
from mmt_plugin.embeddings.vocabulary.coverage import Coverage, check_any_found, check_coverage
from mmt_plugin.embeddings.vocabulary.dictionary import UNKNOWN, Dictionary, read_dictionary
from mmt_plugin.embeddings.vocabulary.lookup import EXACT, NORMALIZED, OTHER_CASE, Lookup, plain_spelling
from mmt_plugin.embeddings.writing import dump_vectors, vector_output
from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike, atomic_path
from mmt_plugin.overwriting import guard_inputs, reserve_outputs
from mmt_plugin.text.subwords import STARTS

FORMAT_VERSION = 1


@dataclass(frozen=True)
class TableReport:
    """One table. `words_taken` got their vector from it; `length_before` is a mean over all that it has."""

    vectors: str
    format: str
    dim: int
    table_words: int
    case: str
    words_taken: int
    length_before: float


@dataclass(frozen=True)
class PrepareReport:
    """What `prepare_vectors` found and did. `dim` and `length_after` are those of the found words' output."""

    tables: list[TableReport]
    dictionary: str
    output: str
    settings: PrepareSettings
    dim: int
    coverage: Coverage
    found_by: dict[str, int]
    from_subwords: int
    length_after: float
    suggestions: list[str]

    def as_json(self) -> dict[str, Any]:
        """Plain data, with the fields of the coverage, and of an only table, at the top."""
        fields = asdict(self)
        coverage, table = fields.pop("coverage"), fields["tables"][0] if len(self.tables) == 1 else {}
        return {"format_version": FORMAT_VERSION, **coverage, **table, **fields}


@guard_inputs()
def prepare_vectors(
    vectors: PathLike | Sequence[PathLike],
    dictionary: PathLike,
    output: PathLike,
    settings: PrepareSettings | None = None,
    report: PathLike | None = None,
) -> PrepareReport:
    """Write word2vec text with a vector for `<unk>` and for each word of `dictionary`, in its order.

    `vectors` is a table, or one for each language of a joined dictionary. `report` names a file for the
    returned report, as JSON.
    """
    settings = settings or PrepareSettings()
    paths = [vectors] if isinstance(vectors, str | os.PathLike) else list(vectors)
    if not paths:
        raise InputError("There is no table of word vectors. Give at least one.")
    reserve_outputs(output, report)
    wanted = read_dictionary(dictionary)
    with ExitStack() as stack:
        # All files are opened first, so that a bad one is refused before gigabytes are read.
        report_file = None if report is None else stack.enter_context(atomic_path(report))
        stream = stack.enter_context(vector_output(output))
        sources = [_Source(path, settings, len(paths), stack) for path in paths]
        _check_dimensions([source.table for source in sources], settings.dim)
        for source in sources:
            source.look_up(wanted, os.fspath(dictionary))
        rows = np.array([source.lookup.rows for source in sources])  # tables x words
        found = (rows >= 0).any(axis=0)
        name = " with ".join(source.table.name for source in sources)
        coverage = check_coverage(wanted, found, name, os.fspath(dictionary), settings.min_coverage)
        # For each word, the table in which it ranks highest; -1 for none.
        best = np.where(found, np.where(rows >= 0, rows, np.inf).argmin(axis=0), -1)
        parts, composed = zip(*(source.vectors(wanted) for source in sources), strict=True)
        joined: Matrix = np.mean(parts, axis=0, dtype=np.float32) if len(parts) > 1 else parts[0]
        for index, part in enumerate(parts):
            np.copyto(joined[1:], part[1:], where=(best == index)[:, None])
        ways = np.concatenate([source.lookup.ways[best == index] for index, source in enumerate(sources)])
        tables = [source.report(int((best == index).sum())) for index, source in enumerate(sources)]
        cases = {table.case for table in tables}
        result = PrepareReport(
            tables=tables,
            dictionary=os.fspath(dictionary),
            output=os.fspath(output),
            settings=replace(settings, case=cases.pop()) if len(cases) == 1 else settings,
            dim=joined.shape[1],
            coverage=coverage,
            found_by={
                name: int((ways == way).sum())
                for name, way in (("exact", EXACT), ("normalized", NORMALIZED), ("other_case", OTHER_CASE))
            },
            from_subwords=int((np.any(composed, axis=0) & ~found).sum()),
            length_after=mean_length(joined[1:][found]),
            suggestions=[f"{source.table.name}: {source.reason}" for source in sources if source.reason],
        )
        dump_vectors(stream, [UNKNOWN, *wanted.words], joined)
        if report_file:
            report_file.write_text(json.dumps(result.as_json(), indent=2) + "\n", encoding="utf-8")
    return result


class _Source:
    """One of `tables` tables on its way through the steps, which it takes as if it were alone."""

    def __init__(self, path: PathLike, settings: PrepareSettings, tables: int, stack: ExitStack) -> None:
        if tables > 1 and not (os.path.isfile(path) and zipfile.is_zipfile(path)):
            settings = replace(settings, member=None)  # it is meant for another table
        self.path, self.settings, self.tables = path, settings, tables
        self.table = stack.enter_context(open_vectors(path, settings.format, settings.member))
        _check_table(self.table, path, settings)

    def look_up(self, wanted: Dictionary, dictionary_name: str) -> None:
        self.lookup = Lookup.of(wanted, self.table.blocks())
        check_any_found(wanted, self.lookup.found, self.table.name, dictionary_name)
        self.reason = self.lookup.settle_case(wanted, self.settings.case, self.tables)

    def vectors(self, wanted: Dictionary) -> tuple[Matrix, np.ndarray]:
        """Rows for `<unk>` and the words, (1 + words) x dim; and which words were built from n-grams."""
        settings, lookup, table = self.settings, self.lookup, self.table
        distinct, places = _distinct_vectors(table, lookup, wanted, settings.oov == "subword")
        found = int(lookup.found.sum())
        with np.errstate(over="ignore", invalid="ignore"):
            distinct = _debias(distinct, lookup.rows[lookup.found], self.path, settings)
            if settings.dim and settings.dim < table.dim and np.isfinite(distinct).all():
                distinct = reduce_dimensions(distinct, distinct[:found], settings.dim)
            scale_vectors(distinct, found, settings.norm, table.name)
        return distinct[places], places[1:] > found

    def report(self, words_taken: int) -> TableReport:
        table, lookup, case = self.table, self.lookup, self.settings.case
        if case == "auto":
            case = "first" if self.reason else "exact"
        length = mean_length(lookup.vectors[lookup.found])
        return TableReport(table.name, table.format, table.dim, lookup.table_words, case, words_taken, length)


def _check_dimensions(tables: Sequence[VectorTable], dim: int | None) -> None:
    narrow, wide = min(tables, key=lambda table: table.dim), max(tables, key=lambda table: table.dim)
    if dim is None and narrow.dim < wide.dim:
        raise InputError(
            f"{wide.name} has {wide.dim} dimensions and {narrow.name} has {narrow.dim}. "
            f"Give --dim {narrow.dim} or less."
        )
    if dim is not None and dim > narrow.dim:
        raise InputError(
            f"--dim {dim} is more than the {narrow.dim} dimensions of {narrow.name}. "
            f"Give --dim {narrow.dim} or less, or wider vectors."
        )


def _check_table(table: VectorTable, path: PathLike, settings: PrepareSettings) -> None:
    """Refuse settings that don't suit the table, before it is read."""
    if settings.oov == "subword" and table.subwords is None:
        raise InputError(
            f"--oov subword needs character n-grams, and {table.name} has none. "
            "Give a fastText .bin model, or leave out --oov."
        )
    if settings.debias == "abtt" and settings.components >= table.dim:
        raise InputError(
            f"--components {settings.components} would leave nothing of the {table.dim} dimensions of "
            f"{table.name}. Give fewer --components, or check that this is the table of vectors."
        )
    if settings.fit_on == "all" and settings.debias != "none" and not os.path.isfile(path):
        raise InputError(
            f"--fit-on all reads {path} twice, which a pipe does not allow. Give the file itself."
        )


def _distinct_vectors(
    table: VectorTable, lookup: Lookup, wanted: Dictionary, use_subwords: bool
) -> tuple[Matrix, np.ndarray]:
    """The found words' vectors, the unknown vector and any from n-grams; and each output row's place there.

    The unknown vector is held once, so that its copies stay equal to the last bit through debiasing.
    """
    found = lookup.found
    parts = [lookup.vectors[found], lookup.mean_of_rest()[None]]
    unknown_place = len(parts[0])
    places = np.where(found, found.cumsum() - 1, unknown_place)
    if use_subwords and table.subwords:
        missing = np.flatnonzero(~found)
        # A piece from inside a word was not looked up, but has n-grams too.
        spelt = (
            lookup.words[index] or wanted.words[index].removeprefix(STARTS) for index in missing.tolist()
        )
        composed = table.subwords(list(map(plain_spelling, spelt)))
        has_ngrams = composed.any(axis=1)
        parts.append(composed[has_ngrams])
        places[missing[has_ngrams]] = unknown_place + 1 + np.arange(has_ngrams.sum())
    return np.concatenate(parts), np.concatenate([[unknown_place], places])


def _debias(distinct: Matrix, table_rows: np.ndarray, path: PathLike, settings: PrepareSettings) -> Matrix:
    """Debias all vectors, the first of which are the found words, at `table_rows` in the file."""

    def whole_table() -> Iterator[Matrix]:
        with open_vectors(path, settings.format, settings.member) as table:
            yield from (block.vectors for block in table.blocks())

    if settings.debias == "none":
        return distinct
    found, on_all = len(table_rows), settings.fit_on == "all"
    fit_on = whole_table() if on_all else distinct[:found]
    if settings.debias == "abtt":
        return all_but_the_top(distinct, fit_on, settings.components)
    own_rows = np.full(len(distinct), -1)
    own_rows[:found] = table_rows if on_all else np.arange(found)
    return localized_centering(distinct, fit_on, own_rows, settings.neighbors)


def scale_vectors(distinct: Matrix, found: int, norm: float | None, name: str) -> None:
    """Scale in place, so that the first `found` vectors have the mean length `norm`."""
    length = mean_length(distinct[:found])
    if norm is not None:
        if length == 0:
            raise InputError(
                f"{name}: the words found have vectors of length 0, which can't be scaled. Use others."
            )
        distinct *= norm / length
    if not (math.isfinite(length) and np.isfinite(distinct).all()):
        raise InputError(
            f"{name}: its values are too large or too small for float32. Train the vectors again."
        )
