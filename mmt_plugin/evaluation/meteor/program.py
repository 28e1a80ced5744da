"""Finding and running the official METEOR 1.5 program."""

import gzip
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike
from mmt_plugin.scratch import scratch_folder

JAR_NAME = "meteor-1.5.jar"
_GET_JAVA = (
    "Install it (apt install default-jre-headless, or conda install openjdk), then run `mmt install-meteor`."
)


class MeteorMissing(InputError):
    """Java or the jar is not on this machine. The message is one line on how to get it."""


class MeteorFailed(InputError):
    """The jar is there, and does not do its job. `cause` completes a sentence that begins with the jar."""

    def __init__(
        self, jar: Path, cause: str, fix: str = "Run `mmt install-meteor` for a fresh copy."
    ) -> None:
        super().__init__(f"{jar} {cause}. {fix}")
        self.cause = cause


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


def read_settings(jar: Path, language: str) -> dict[str, str]:
    """What the program prints for one word, by heading. It names its settings nowhere else."""
    with scratch_folder(tempfile.gettempdir()) as folder:
        # An empty paraphrase table, as a real one takes many seconds to load.
        (table := folder / "empty.gz").write_bytes(gzip.compress(b""))
        try:
            report = run(jar, ["a"], ["a"], ["-a", table, "-l", language])
        except MeteorFailed as failure:
            # macOS has a java command even where Java is not installed.
            if subprocess.run([java := find_java(), "-version"], capture_output=True).returncode:
                raise MeteorMissing(f"METEOR needs Java, and {java} does not run. {_GET_JAVA}") from None
            if "Unknown language" not in failure.cause:  # the program's own words
                raise
            report = run(jar, ["a"], ["a"], ["-l", "other"])
    return dict(re.findall(r"^([\w ]+):[ \t]+(.*?)\s*$", report, re.MULTILINE))


def run(jar: Path, hypotheses: Sequence[str], references: Sequence[str], flags: Sequence[PathLike]) -> str:
    """What the program prints. It gets files, because its pipe mode splits text at |||."""
    with scratch_folder(tempfile.gettempdir()) as folder:
        files = folder / "hypotheses.txt", folder / "references.txt"
        for file, lines in zip(files, (hypotheses, references), strict=True):
            # Java ends a line at a carriage return too.
            file.write_bytes("".join(re.sub("[\r\n]", " ", line) + "\n" for line in lines).encode("utf-8"))
        # Without these properties the user's locale decides how Java reads and lower-cases text.
        java = [find_java(), "-Xmx2G", "-Dfile.encoding=UTF-8", "-Duser.language=en"]
        result = subprocess.run(
            [*java, "-jar", jar, *files, *flags],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    if result.returncode:
        lines = (result.stderr + result.stdout).splitlines()
        reasons = [line for line in lines if line.strip() and not line.startswith("Picked up ")]
        raise MeteorFailed(
            jar,
            f"failed: {reasons[0] if reasons else f'exit status {result.returncode}'}",
            "Check that `java -version` works and that 2 GB of memory are free, or run `mmt install-meteor` "
            "for a fresh copy. --no-meteor scores without it.",
        )
    return result.stdout
