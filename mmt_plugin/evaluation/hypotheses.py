"""Reading translations: plain text, or what fairseq-generate and fairseq-interactive print."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike, iter_lines
from mmt_plugin.text.subwords import STARTS, decode_byte_pieces, join_subwords

# --remove-bpe's values, fairseq's among them, and the kind of subwords that each means.
SUBWORD_KINDS = {
    "auto": "auto",
    "subword_nmt": "subword_nmt",
    "@@ ": "subword_nmt",
    "@@": "subword_nmt",
    "sentencepiece": "sentencepiece",
    "none": None,
}

_RECORD = re.compile(r"([STHDP])-([0-9]{1,18})(?:\t(.*))?", re.DOTALL)
_LOG = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d \| [A-Z]+ \| |(?:DEBUG|INFO|WARNING):[\w.]+:")
_RUN_AGAIN = "Run fairseq-generate again and let it finish"


@dataclass(frozen=True)
class SystemOutput:
    """A file's translations in the order of their sentences.

    From fairseq (`numbered`), `targets` holds the references that it printed, by sentence number.
    """

    name: str
    translations: list[str]
    numbered: bool = False
    targets: dict[int, str] = field(default_factory=dict)

    @property
    def least_length(self) -> int:
        """The number of sentences, if blank lines at the end of plain text are only an editor's habit."""
        length = len(self.translations)
        while not self.numbered and length and not self.translations[length - 1].strip():
            length -= 1
        return length

    def exactly(self, expected: int, reference: PathLike = "the reference") -> list[str]:
        """The translations, which must be `expected` in number."""
        found = len(self.translations)
        if self.least_length <= expected <= found:
            return self.translations[:expected]
        if self.numbered and found < expected:
            raise InputError(
                f"{self.name} lacks {_numbers(found, expected - found)}: it has {found:,} sentences and "
                f"{reference} has {expected:,}. Check that both are of the same split. If they are, the run "
                f"was cut short or dropped its last batch. {_RUN_AGAIN}, "
                "with --required-batch-size-multiple 1 for a stock architecture."
            )
        unit = "sentences" if self.numbered else "lines"
        raise InputError(
            f"{self.name} has {found:,} {unit} and {reference} has {expected:,}. "
            "Give one translation for each reference, an empty line where there is none."
        )


def read_hypotheses(path: PathLike, expected: int | None = None, remove_bpe: str | None = None) -> list[str]:
    """The translations in a file, in order; the best of each n-best list.

    Give `expected`, the number of references, whenever it is known: nothing else shows that the last
    sentences are missing. `remove_bpe` is a key of SUBWORD_KINDS.
    """
    output = parse_output(iter_lines(path), str(path))
    return remove_subword_marks(
        output.translations if expected is None else output.exactly(expected), remove_bpe
    )


def parse_output(lines: Iterable[str], name: str) -> SystemOutput:
    """Tell plain text from fairseq's output, and read either. `name` is for messages."""
    lines = list(lines)
    if len(lines) == 1:
        lines = lines[0].split("\r")  # old Mac line ends would pass as one long sentence
    if any("\t" in line and _RECORD.fullmatch(line) for line in lines):
        return _parse_records(lines, name)
    if any(_LOG.match(line) for line in lines):
        raise _no_translations(name)
    return SystemOutput(name, lines)


def remove_subword_marks(lines: Sequence[str], remove_bpe: str | None) -> list[str]:
    """Join subwords into words. `auto` goes by the subword markers that are there."""
    if remove_bpe is not None and remove_bpe not in SUBWORD_KINDS:
        raise InputError(f"--remove-bpe has no value {remove_bpe!r}. Use subword_nmt or sentencepiece.")
    kind = SUBWORD_KINDS[remove_bpe or "none"]
    if kind == "auto":
        starting = sum(line.startswith(STARTS) for line in lines)
        kind = "sentencepiece" if starting > 0.05 * len(lines) else "subword_nmt"
    # Joining SentencePiece's pieces a second time would take out every space.
    if kind is None or (kind == "sentencepiece" and not any(STARTS in line for line in lines)):
        return list(lines)
    return [join_subwords(line, kind) for line in lines]


def _parse_records(lines: Sequence[str], name: str) -> SystemOutput:
    seen: dict[str, Counter[int]] = defaultdict(Counter)
    best: dict[str, dict[int, tuple[float, str]]] = {"H": {}, "D": {}}
    targets = {}
    for number, line in enumerate(lines, 1):
        if not (record := _RECORD.fullmatch(line)):
            continue
        kind, sentence, content = record[1], int(record[2]), record[3] or ""
        if STARTS not in content:  # fairseq joins SentencePiece's pieces, but leaves its bytes as they are
            content = decode_byte_pieces(content)
        if kind in "ST" and sentence in seen[kind]:
            raise InputError(
                f"{name}, line {number}: sentence {sentence} comes a second time, so the file holds "
                "more than one run. Write each run to a file of its own (> and not >>)."
            )
        seen[kind][sentence] += 1
        if kind == "T":
            targets[sentence] = content
        elif kind in best:
            score, text = _scored(content, f"{name}, line {number}")
            if sentence not in best[kind] or score > best[kind][sentence][0]:
                best[kind][sentence] = score, text
    # D- lines are the H- lines after fairseq's --bpe and --tokenizer, and the same without those flags.
    chosen = best["D"] or best["H"]
    if not chosen:
        raise _no_translations(name)
    count = max(max(sentences) for sentences in seen.values() if sentences) + 1
    _check_whole(seen, count, name)
    return SystemOutput(name, [chosen[sentence][1] for sentence in range(count)], True, targets)


def _scored(content: str, place: str) -> tuple[float, str]:
    figure, _, text = content.partition("\t")
    try:
        score = float(figure)
    except ValueError:
        raise InputError(
            f"{place}: no score follows the sentence's number, so the file was cut short or edited. "
            "Give fairseq's output as it is, or plain text."
        ) from None
    return -math.inf if math.isnan(score) else score, text


def _check_whole(seen: dict[str, Counter[int]], count: int, name: str) -> None:
    """Each sentence needs every kind of line that follows a translation: a cut may fall inside one."""
    for kind in "HDP":
        if seen[kind] and len(seen[kind]) < count:
            first = next(sentence for sentence in range(count) if sentence not in seen[kind])
            raise InputError(
                f"{name} lacks {_numbers(first, count - len(seen[kind]))} (no {kind}-{first} line), so the "
                f"run was cut short or skipped sentences. {_RUN_AGAIN}, without "
                "--skip-invalid-size-inputs-valid-test, and with --required-batch-size-multiple 1 "
                "for a stock architecture."
            )
    if seen["H"] and seen["P"] and (unfinished := seen["H"] - seen["P"]):
        raise InputError(
            f"{name} was cut short in the n-best list of sentence {min(unfinished)}. {_RUN_AGAIN}."
        )


def _numbers(first: int, count: int) -> str:
    return f"sentence {first}" + (f" and {count - 1:,} more" if count > 1 else "")


def _no_translations(name: str) -> InputError:
    return InputError(
        f"{name} is fairseq's output but holds no translations (H- lines). {_RUN_AGAIN}, without --quiet."
    )
