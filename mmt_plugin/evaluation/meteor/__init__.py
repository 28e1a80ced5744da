"""METEOR from the official version 1.5 program (Denkowski and Lavie 2014), which needs Java."""

import gzip
import logging
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.metrics import Score, check_parallel, composed, default_tokenizer, tokenize_lines
from mmt_plugin.files import PathLike
from mmt_plugin.scratch import scratch_folder

logger = logging.getLogger(__name__)

JAR_NAME = "meteor-1.5.jar"
_GET_JAVA = (
    "Install it (apt install default-jre-headless, or conda install openjdk), then run `mmt install-meteor`."
)
# Aligning 2,000 words takes the program many seconds, and the time grows faster than the length.
MAX_WORDS = 5000
_HAS_NORMALIZER = ("en", "cz", "de", "es", "fr", "ru")
# A sentence's statistics: 4 lengths, 4 match counts for each of 4 modules, chunks and 2 sums of matches.
_LENGTHS, _MATCHES, _CHUNKS, _MATCHED, _COLUMNS = slice(0, 4), slice(4, 20), 20, slice(21, 23), 23
# Java ends a line at any of these.
_LINE_BREAKS = re.compile("[\r\n]")


class MeteorMissing(InputError):
    """Java or the jar is not on this machine. The message is one line on how to get it."""


def install_folder() -> Path:
    """Where `mmt install-meteor` puts METEOR unless told otherwise."""
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return Path(data) / "mmt" / "meteor-1.5"


def find_java() -> str:
    """The java program on PATH, or else under JAVA_HOME."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java") or (home and shutil.which("java", path=os.path.join(home, "bin")))
    if not java:
        raise MeteorMissing(f"METEOR needs Java, which was not found. {_GET_JAVA}")
    return java


def find_jar(jar: PathLike | None = None) -> Path:
    """`jar`, or else METEOR_JAR, or else the installed one. A folder that holds the jar will do."""
    named = jar or os.environ.get("METEOR_JAR")
    path = Path(named).expanduser() if named else install_folder()
    if path.is_dir():
        path /= JAR_NAME
    if path.is_file():
        return path.resolve()
    if jar:
        raise InputError(f"{path}: no such file. Give the path of {JAR_NAME}, or run `mmt install-meteor`.")
    problem = f"METEOR_JAR names {path}, which is not there" if named else "METEOR is not installed"
    raise MeteorMissing(f"{problem}. Run `mmt install-meteor`, or give --meteor-jar or METEOR_JAR.")


@dataclass(frozen=True)
class Meteor:
    """The program, with the settings that it reports for one language. Make it with `Meteor.load`."""

    java: str
    jar: Path
    language: str
    modules: tuple[str, ...]
    weights: tuple[float, ...]
    parameters: tuple[float, ...]

    @classmethod
    def load(cls, language: str, jar: PathLike | None = None) -> "Meteor":
        """Find the program and ask for its settings. Raises MeteorMissing without Java or the jar."""
        path, java = find_jar(jar), find_java()
        report = _settings_report(java, path, re.split("[-_]", language.strip().lower())[0])
        settings = dict(re.findall(r"^([\w ]+):[ \t]+(.*?)\s*$", report, re.MULTILINE))
        identity = re.match(r"meteor-1\.5-wo-([a-z-]+?)-no_norm", settings.get("Eval ID", ""))
        if not identity:
            raise InputError(f"{path} is not METEOR 1.5. Run `mmt install-meteor` to get it.")
        code = identity[1]
        weights = dict(zip(settings["Modules"].split(), map(float, settings["Weights"].split()), strict=True))
        if code == "other":
            logger.warning(
                "METEOR has no settings for the language %r, so it counts exact matches only.", language
            )
        table = _paraphrase_table(path, code)
        if "paraphrase" in weights and not table.is_file():
            del weights["paraphrase"]
            logger.warning(
                "%s is missing, so METEOR runs without paraphrases and can't be compared with published "
                "scores. `mmt install-meteor` fetches the whole release.",
                table,
            )
        parameters = tuple(map(float, settings["Parameters"].split()))
        return cls(java, path, code, tuple(weights), tuple(weights.values()), parameters)

    def score(self, hypotheses: Sequence[str], *references: Sequence[str]) -> Score:
        """One system's METEOR."""
        return self.score_all([hypotheses], *references)[0]

    def score_all(
        self,
        systems: Sequence[Sequence[str]],
        *references: Sequence[str],
        tokenize: str | None = None,
        lowercase: bool = False,
    ) -> list[Score]:
        """Each system's METEOR, in one run of the program.

        A sacreBLEU tokeniser in `tokenize` says that the text is raw. The program then tokenises and
        lower-cases it (-norm); for a language where it can't, that tokeniser stands in. By default
        the references decide, as for BLEU.
        """
        for hypotheses in systems:
            check_parallel(hypotheses, references)
        tokenize = tokenize or default_tokenizer(references[0], self.language)
        systems, references = list(map(composed, systems)), tuple(map(composed, references))
        flags, treatment = (["-lower"], "lower") if lowercase else ([], "no")
        if tokenize != "none" and self.language in _HAS_NORMALIZER:
            flags, treatment = ["-norm"], "yes"
        elif tokenize != "none":
            flags, treatment = ["-lower"], f"{tokenize}+lower"
            systems = [tokenize_lines(lines, tokenize) for lines in systems]
            references = tuple(tokenize_lines(lines, tokenize) for lines in references)
        for lines in (*systems, *references):
            _check_lengths(lines)
        # Systems share many sentences, and each is aligned once.
        segments = [list(zip(hypotheses, *references, strict=True)) for hypotheses in systems]
        distinct = list(dict.fromkeys(segment for system in segments for segment in system))
        rows = dict(zip(distinct, self._statistics(distinct, flags), strict=True))
        signature = (
            f"nrefs:{len(references)}|lang:{self.language}|norm:{treatment}"
            f"|modules:{'+'.join(self.modules)}|weights:{'+'.join(map(str, self.weights))}|version:1.5"
        )
        statistics = [np.array([rows[segment] for segment in system]) for system in segments]
        return [
            Score("meteor", self.from_totals(table.sum(axis=0)), signature, table, self.from_totals)
            for table in statistics
        ]

    def from_totals(self, totals: NDArray) -> float:
        """The score, from 0 to 100, of summed statistics. Resampling needs thousands of these."""
        alpha, beta, gamma, delta = self.parameters
        totals = totals.astype(np.float64)
        words, function_words = totals[_LENGTHS].reshape(2, 2)  # each is (hypothesis, reference)
        matches = totals[_MATCHES].reshape(4, 2, 2)[: len(self.weights)]  # module x word kind x side
        matched = np.einsum("m,k,mks->s", self.weights, (delta, 1 - delta), matches)
        if not matched.all():
            return 0.0
        precision, recall = matched / (delta * (words - function_words) + (1 - delta) * function_words)
        mean = precision * recall / (alpha * precision + (1 - alpha) * recall)
        fragmentation = totals[_CHUNKS] / totals[_MATCHED].mean()
        return float(100 * mean * (1 - gamma * fragmentation**beta))

    def _statistics(self, segments: Sequence[tuple[str, ...]], flags: Sequence[str]) -> NDArray[np.int64]:
        """Returns segments x counts. Files are used because the program's pipe mode splits text at |||."""
        with scratch_folder(tempfile.gettempdir()) as folder:
            hypotheses, references = Path(folder, "hypotheses.txt"), Path(folder, "references.txt")
            _write(hypotheses, [segment[0] for segment in segments])
            _write(references, [line for segment in segments for line in segment[1:]])
            arguments: list[PathLike] = [hypotheses, references, "-l", self.language, "-ssOut"]
            arguments += ["-r", str(len(segments[0]) - 1), "-m", " ".join(self.modules)]
            arguments += ["-w", " ".join(map(str, self.weights)), *flags]
            if "paraphrase" in self.modules:
                # By itself the program misses the table when its path holds a space.
                arguments += ["-a", _paraphrase_table(self.jar, self.language)]
            output = _run(self.java, self.jar, arguments)
        rows = [line.split() for line in output.splitlines() if re.fullmatch(r"[0-9.E ]+", line)]
        if len(rows) != len(segments) or any(len(row) != _COLUMNS for row in rows):
            raise InputError(
                f"{self.jar} did not score all {len(segments):,} sentences ({output.strip()[-200:]}). "
                "Run `mmt install-meteor` for a sound copy."
            )
        statistics = np.array(rows, dtype=np.float64).astype(np.int64)
        # In the program's totals, a sentence that matches whole and in order adds no chunk.
        whole = (statistics[:, _MATCHED] == statistics[:, :2]).all(axis=1) & (statistics[:, _CHUNKS] == 1)
        statistics[whole, _CHUNKS] = 0
        return statistics


def _paraphrase_table(jar: Path, language: str) -> Path:
    return jar.parent / "data" / f"paraphrase-{language}.gz"


def _check_lengths(lines: Sequence[str]) -> None:
    for number, line in enumerate(lines, 1):
        if (words := len(line.split())) > MAX_WORDS:
            raise InputError(
                f"Sentence {number} has {words:,} words, and METEOR takes at most {MAX_WORDS:,}. "
                "Give one sentence a line, or --no-meteor."
            )


def _settings_report(java: str, jar: Path, language: str) -> str:
    """What the program prints for one word. It names its settings nowhere else."""
    with scratch_folder(tempfile.gettempdir()) as folder:
        # An empty paraphrase table, as a real one takes many seconds to load.
        (table := Path(folder, "empty.gz")).write_bytes(gzip.compress(b""))
        _write(text := Path(folder, "word.txt"), ["a"])
        try:
            return _run(java, jar, [text, text, "-a", table, "-l", language])
        except InputError as error:
            if "Unknown language" in str(error):
                return _run(java, jar, [text, text, "-l", "other"])
            # macOS has a java command even where Java is not installed.
            if subprocess.run([java, "-version"], capture_output=True).returncode:
                raise MeteorMissing(f"METEOR needs Java, and {java} does not run. {_GET_JAVA}") from None
            raise


def _write(path: Path, lines: Sequence[str]) -> None:
    path.write_bytes("".join(_LINE_BREAKS.sub(" ", line) + "\n" for line in lines).encode("utf-8"))


def _run(java: str, jar: Path, arguments: Sequence[PathLike]) -> str:
    # Without these properties the user's locale decides how Java reads and lower-cases text.
    command = [java, "-Xmx2G", "-Dfile.encoding=UTF-8", "-Duser.language=en", "-jar", jar, *arguments]
    result = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
    )
    if result.returncode:
        lines = (result.stderr + result.stdout).splitlines()
        reasons = [line for line in lines if line.strip() and not line.startswith("Picked up ")]
        reason = reasons[0] if reasons else f"exit status {result.returncode}"
        raise InputError(
            f"{jar} failed: {reason}. Check that `java -version` works and that 2 GB of memory are free, or "
            "run `mmt install-meteor` for a sound copy. --no-meteor scores without it."
        )
    return result.stdout
