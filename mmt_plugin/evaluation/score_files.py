"""From users' files to a comparison, with the checks that keep a wrong number from being printed."""

import logging
import os
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, islice

import numpy as np

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation import runaways
from mmt_plugin.evaluation.comparison import SystemComparison, compare_systems
from mmt_plugin.evaluation.hypotheses import SystemOutput, parse_output, remove_subword_marks
from mmt_plugin.evaluation.meteor import Meteor
from mmt_plugin.evaluation.meteor.program import MeteorMissing
from mmt_plugin.evaluation.metrics import Score, default_tokenizer, tokenize_lines
from mmt_plugin.evaluation.mismatch import find_mismatches, find_problems, refuse
from mmt_plugin.evaluation.mismatch.pairing import find_mispairing, is_other_text
from mmt_plugin.evaluation.rare_words import count_words
from mmt_plugin.evaluation.significance import RESAMPLES, SEED, TRIALS
from mmt_plugin.files import PathLike, decode_lines, iter_lines, write_text
from mmt_plugin.overwriting import guard_inputs, reserve_outputs

logger = logging.getLogger(__name__)

_BLOCK_LINES = 5000


@guard_inputs()
def score_files(
    hypotheses: Sequence[PathLike] | Mapping[str, Sequence[PathLike]],
    *references: PathLike,
    language: str | None = None,
    tokenize: str | None = None,
    lowercase: bool = False,
    remove_bpe: str | None = None,
    force: bool = False,
    meteor: bool = True,
    meteor_jar: PathLike | None = None,
    train_text: PathLike | None = None,
    resamples: int = RESAMPLES,
    seed: int = SEED,
    trials: int = TRIALS,
    metrics: Sequence[str] = (),
    save_translations: Sequence[PathLike] = (),
) -> SystemComparison:
    """Score files of translations (plain or fairseq's; `-` is standard input), as `mmt score` does.

    hypotheses: a file for each system or, by the systems' names, a file for each of their runs.
    save_translations: for each of those files, where to write its translations as plain text.
    Files that plainly do not belong together are refused, or warned of with `force`. METEOR is left out,
    with a warning, when Java, the jar or `language` is missing.
    """
    if isinstance(hypotheses, str | os.PathLike) or not hypotheses or not references:
        raise TypeError("Give a list of files of translations and at least one file of references.")
    groups = _groups(hypotheses)
    files = [path for paths in groups.values() for path in paths]
    if save_translations and len(save_translations) != len(files):
        raise InputError(
            f"Give --save-translations once for each file of translations, in their order: {len(files)} "
            f"in all, not {len(save_translations)}."
        )
    reserve_outputs(*save_translations)
    if [*files, *references].count("-") > 1:
        raise InputError("Standard input (-) can be read only once. Give the others as files.")
    outputs = [parse_output(_lines(path), str(path)) for path in files]
    wanted = _read_references(references, outputs)
    if remove_bpe not in (None, "none"):
        wanted = [remove_subword_marks(lines, "auto") for lines in wanted]
    systems: dict[str, list[str]] = {}
    problems = []
    for output in outputs:
        name = unused_name(output.name, systems)
        systems[name] = remove_subword_marks(output.exactly(len(wanted[0]), references[0]), remove_bpe)
        if all(is_other_text(output.targets, lines) for lines in wanted):
            problems.append(
                f"The references in {name} (its T- lines) are other sentences than those in {references[0]}. "
                "Check the split, the language and the order of the lines."
            )
            continue
        if (
            not output.numbered
            and systems[name][-1].strip()
            and not any(lines[-1].strip() for lines in wanted)
        ):
            problems.append(
                f"{name} has one more sentence than {references[0]}, whose last line is blank. "
                "Remove the title or extra line."
            )
        # The references that fairseq printed show a shift however weak the system is.
        printed = [output.targets.get(number, "") for number in range(len(wanted[0]))]
        for path, lines in zip(references, wanted, strict=True):
            names = name, str(path)
            shifted = find_mispairing(printed, lines, names) if output.targets else []
            problems += shifted or find_problems(systems[name], lines, names, lowercase)
    refuse(problems, force)
    tokenize = tokenize or default_tokenizer(wanted[0], language)
    counts = None
    if train_text is not None:
        blocks = _blocks(train_text, remove_bpe)
        first = next(blocks, [])
        refuse(find_mismatches(first, wanted[0], (str(train_text), str(references[0])), lowercase), force)
        counts = Counter[str]()
        for block in chain([first], blocks):
            counts.update(count_words(tokenize_lines(block, tokenize, lowercase)))
        _check_coverage(counts, tokenize_lines(wanted[0], tokenize, lowercase), train_text, force)
    run_names = iter(systems)
    comparison = compare_systems(
        systems,
        *wanted,
        tokenize=tokenize,
        lowercase=lowercase,
        meteor=_load_meteor(language, meteor_jar) if meteor else None,
        training_counts=counts,
        resamples=resamples,
        seed=seed,
        trials=trials,
        metrics=metrics,
        runs={system: list(islice(run_names, len(paths))) for system, paths in groups.items()},
    )
    for run in (run for system in comparison.systems for run in system.runs):
        if places := runaways.find_runaways(systems[run.name], *wanted):
            _warn_of_runaways(run.name, places, run.scores["bleu"])
    for path, lines in zip(save_translations, systems.values(), strict=False):
        write_text(path, "".join(f"{line}\n" for line in lines))
    return comparison


def _groups(
    hypotheses: Sequence[PathLike] | Mapping[str, Sequence[PathLike]],
) -> Mapping[str, Sequence[PathLike]]:
    """Each system's files, by its name."""
    if not isinstance(hypotheses, Mapping):
        groups: dict[str, list[PathLike]] = {}
        for path in hypotheses:
            groups[unused_name(str(path), groups)] = [path]
        return groups
    for name, paths in hypotheses.items():
        if isinstance(paths, str | os.PathLike):
            raise TypeError(f"Give a list of files for the system {name}.")
        if not paths:
            raise InputError(f"The system {name} has no files. Give its runs' translations after its name.")
    return hypotheses


def _warn_of_runaways(name: str, places: list[int], bleu: Score) -> None:
    others = np.delete(np.arange(len(bleu.statistics)), places)
    rest = f" The others alone score {bleu.of_sentences(others).value:.2f} BLEU." if len(others) else ""
    logger.warning(
        f"{name} has runaway translations ({runaways.DEFINITION}): {len(places):,} of "
        f"{len(bleu.statistics):,}, such as sentence {places[0] + 1}.{rest}"
    )


def _lines(path: PathLike) -> Iterator[str]:
    return decode_lines(sys.stdin.buffer, "standard input") if path == "-" else iter_lines(path)


def _read_references(paths: Sequence[PathLike], outputs: Sequence[SystemOutput]) -> list[list[str]]:
    """Blank lines at the end count as references only where some file has a sentence for them."""
    texts = [parse_output(_lines(path), str(path)) for path in paths]
    for text in texts:
        if text.numbered:
            raise InputError(f"{text.name} is fairseq's output. Give the file of references in --reference.")
        if not text.least_length:
            raise InputError(f"{text.name} has no text. Give a file with one reference a line.")
    longest = max(text.least_length for text in (*texts, *outputs))
    count = longest if longest <= len(texts[0].translations) else texts[0].least_length
    return [text.exactly(count, paths[0]) for text in texts]


def unused_name(name: str, taken: Collection[str]) -> str:
    """The name, with a number after it if it is taken."""
    names = chain([name], (f"{name} ({copy})" for copy in range(2, len(taken) + 2)))
    return next(candidate for candidate in names if candidate not in taken)


def _blocks(path: PathLike, remove_bpe: str | None) -> Iterator[list[str]]:
    lines = iter_lines(path)
    while block := list(islice(lines, _BLOCK_LINES)):
        yield remove_subword_marks(block, remove_bpe)


def _check_coverage(counts: Counter[str], references: Sequence[str], path: PathLike, force: bool) -> None:
    if not counts:
        raise InputError(f"{path} has no text. Give the target side of the training text.")
    words = count_words(references)
    known = sum(count for word, count in words.items() if word in counts)
    if known < 0.5 * words.total():
        problem = f"Only {known / words.total():.0%} of the references' tokens occur in {path}."
        refuse([f"{problem} Give --train-text the target side of the training text."], force)


def _load_meteor(language: str | None, jar: PathLike | None) -> Meteor | None:
    if not language:
        logger.warning("METEOR is left out, as it needs the references' language: give --language.")
        return None
    try:
        return Meteor.load(language, jar)
    except MeteorMissing as missing:
        logger.warning("%s", missing)
        return None
