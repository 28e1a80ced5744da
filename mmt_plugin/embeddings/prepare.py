"""From any table of word vectors to the file that a model starts from: look up, debias, scale, write."""

import json
import math
import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from mmt_plugin.embeddings.debias import all_but_the_top, localized_centering
from mmt_plugin.embeddings.formats.base import Matrix
from mmt_plugin.embeddings.measures.geometry import mean_length
from mmt_plugin.embeddings.reading import VectorTable, open_vectors
from mmt_plugin.embeddings.settings import PrepareSettings
from mmt_plugin.embeddings.vocabulary.coverage import Coverage, check_coverage
from mmt_plugin.embeddings.vocabulary.dictionary import UNKNOWN, read_dictionary
from mmt_plugin.embeddings.vocabulary.lookup import EXACT, NORMALIZED, OTHER_CASE, Lookup, plain_spelling
from mmt_plugin.embeddings.writing import dump_vectors, vector_output
from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike, atomic_path
from mmt_plugin.overwriting import guard_inputs, reserve_outputs

FORMAT_VERSION = 1


@dataclass(frozen=True)
class PrepareReport:
    """What `prepare_vectors` found and did. Lengths are means over the words found."""

    vectors: str
    dictionary: str
    output: str
    settings: PrepareSettings
    format: str
    dim: int
    table_words: int
    coverage: Coverage
    found_by: dict[str, int]
    from_subwords: int
    length_before: float
    length_after: float
    suggestions: list[str]

    def as_json(self) -> dict[str, Any]:
        """Plain data, with the coverage's fields at the top."""
        fields = asdict(self)
        coverage = fields.pop("coverage")
        return {"format_version": FORMAT_VERSION, **coverage, **fields}


@guard_inputs()
def prepare_vectors(
    vectors: PathLike,
    dictionary: PathLike,
    output: PathLike,
    settings: PrepareSettings | None = None,
    report: PathLike | None = None,
) -> PrepareReport:
    """Write word2vec text with a vector for `<unk>` and for each word of `dictionary`, in its order.

    `report` names a file for the returned report, as JSON.
    """
    settings = settings or PrepareSettings()
    reserve_outputs(output, report)
    wanted = read_dictionary(dictionary)
    with ExitStack() as stack:
        # Both are opened first, so that a bad place is refused before gigabytes are read.
        report_file = None if report is None else stack.enter_context(atomic_path(report))
        stream = stack.enter_context(vector_output(output))
        with open_vectors(vectors, settings.format, settings.member) as table:
            _check_table(table, vectors, settings)
            lookup = Lookup(wanted.words, table.dim)
            for block in table.blocks():
                lookup.add(block)
            reason = lookup.settle_case(wanted, settings.case)
            if settings.case == "auto":
                settings = replace(settings, case="first" if reason else "exact")
            coverage = check_coverage(
                wanted, lookup.found, table.name, os.fspath(dictionary), settings.min_coverage
            )
            distinct, places = _distinct_vectors(table, lookup, settings.oov == "subword")
        found = coverage.words_found
        length_before = mean_length(distinct[:found])
        with np.errstate(over="ignore", invalid="ignore"):
            distinct = _debias(distinct, lookup.rows[lookup.found], vectors, settings)
            scale_vectors(distinct, found, settings.norm, table.name)
        result = PrepareReport(
            vectors=table.name,
            dictionary=os.fspath(dictionary),
            output=os.fspath(output),
            settings=settings,
            format=table.format,
            dim=table.dim,
            table_words=lookup.table_words,
            coverage=coverage,
            found_by={
                name: int((lookup.ways == way).sum())
                for name, way in (("exact", EXACT), ("normalized", NORMALIZED), ("other_case", OTHER_CASE))
            },
            from_subwords=len(distinct) - found - 1,
            length_before=length_before,
            length_after=mean_length(distinct[:found]),
            suggestions=[reason] if reason else [],
        )
        dump_vectors(stream, [UNKNOWN, *wanted.words], distinct[places])
        if report_file:
            report_file.write_text(json.dumps(result.as_json(), indent=2) + "\n", encoding="utf-8")
    return result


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


def _distinct_vectors(table: VectorTable, lookup: Lookup, use_subwords: bool) -> tuple[Matrix, np.ndarray]:
    """The found words' vectors, the unknown vector and any from n-grams; and each output row's place there.

    The unknown vector is held once, so that its copies stay equal to the last bit through debiasing.
    """
    found = lookup.found
    parts = [lookup.vectors[found], lookup.mean_of_rest()[None]]
    unknown_place = len(parts[0])
    places = np.where(found, found.cumsum() - 1, unknown_place)
    if use_subwords and table.subwords:
        missing = np.flatnonzero(~found)
        composed = table.subwords([plain_spelling(lookup.words[index]) for index in missing.tolist()])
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
