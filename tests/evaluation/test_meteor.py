import gzip
import json
import subprocess
from pathlib import Path

import pytest

from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.meteor import Meteor

GERMAN = ["-l", "de", "-m", "exact stem", "-w", "1.0 0.8"]


def by_hand(jar, *arguments):
    command = ["java", "-Dfile.encoding=UTF-8", "-jar", jar, *arguments, "-q"]
    return pytest.approx(
        100 * float(subprocess.run(command, capture_output=True, check=True).stdout), abs=1e-9
    )


@pytest.mark.parametrize(
    ("ours", "theirs", "signature"),
    [
        (["--language", "de"], GERMAN, "lang:de|norm:no|modules:exact+stem|weights:1.0+0.8|"),
        (["--language", "fr-FR"], ["-l", "fr", "-m", "exact stem", "-w", "1.0 0.2"], "lang:fr"),
        (["--language", "de", "--tokenize", "13a"], [*GERMAN, "-norm"], "norm:yes"),
        (["--language", "German", "--lowercase"], [*GERMAN, "-lower"], "norm:lower"),
        (["--language", "ja"], ["-l", "other"], "lang:other|norm:no|modules:exact|"),
    ],
)
def test_equals_the_jar_run_by_hand(mmt, jar, write, references, perturb, ours, theirs, signature):
    said = [*perturb(references, 0.15, 1), "", "ein ||| hund", "Der hund\xa0läuft\tweg", "x", *references[:2]]
    wanted = [*references, "ein hund", "ein hund ||| rot", "der hunde läuft weg", "", *references[:2]]
    files = write("out", said), write("ref", wanted)
    result = json.loads(
        mmt("score", "out", "--reference", "ref", "--meteor-jar", jar, "--json", *ours).stdout
    )
    assert result["systems"][0]["meteor"] == by_hand(jar, *files, *theirs)
    assert signature in result["signatures"]["meteor"]


def test_with_a_paraphrase_table_the_settings_are_the_jars_own(jar, write, caplog):
    said, wanted = ["der köter rennt .", "ein mann"], ["der hund läuft .", "ein kind"]
    without = Meteor.load("de", jar).score(said, wanted)
    assert "can't be compared with published" in caplog.text
    (jar.parent / "data").mkdir()
    (jar.parent / "data/paraphrase-de.gz").write_bytes(gzip.compress("0.5\nhund\nköter\n".encode()))
    score = Meteor.load("de", jar.parent).score(said, wanted)
    moved = jar.parent.rename("no-spaces") / jar.name
    assert score.value == by_hand(moved, write("out", said), write("ref", wanted), "-l", "de")
    assert score.value > without.value
    assert "modules:exact+stem+paraphrase|weights:1.0+0.8+0.2" in score.signature


def test_a_resample_with_two_references_equals_the_jar(jar, write, references, perturb):
    second = perturb(references, 0.3, 2)
    systems = [perturb(references, 0.5, 3), perturb(second, 0.1, 4)]
    score = Meteor.load("de", jar).score_all(systems, references, second)[1]
    drawn = [3, 3, 5, 8, 13, 21, 21, 34]
    write("out", [systems[1][index] for index in drawn])
    write("ref", [lines[index] for index in drawn for lines in (references, second)])
    assert score.of_sentences(drawn).value == by_hand(jar, "out", "ref", *GERMAN, "-r", "2")


def test_odd_sentences(jar):
    meteor = Meteor.load("it", jar)
    assert meteor.score(["a\rb\u2028c 😀", "d"], ["a b\u2028c 😀", "d"]).value == 100
    assert meteor.score(["", ""], ["a", "b"]).value == 0
    [raw] = meteor.score_all([["Un cane."]], ["un cane ."], tokenize="13a")
    assert (raw.value, "norm:13a+lower" in raw.signature) == (100, True)
    with pytest.raises(InputError, match="Sentence 2 has 5,001 words"):
        meteor.score(["a", "a " * 5001], ["a", "b"])


def test_several_systems_get_intervals_and_p_values(mmt, jar, write, references, perturb, monkeypatch):
    monkeypatch.setenv("METEOR_JAR", str(jar))
    files = write("a", perturb(references, 0.4, 1)), write("b", perturb(references, 0.1, 2)), "a"
    options = "--language", "de", "--json", "--trials", 99, "--resamples", 99
    result = mmt("score", *files, "--reference", write("ref", references), *options)
    first, better, same = json.loads(result.stdout)["systems"]
    assert [system["p_values"]["meteor"] for system in (first, better, same)] == [None, 0.01, 1]
    assert first["intervals"]["meteor"]["low"] < first["meteor"] < first["intervals"]["meteor"]["high"]


@pytest.mark.parametrize("missing", ["jar", "named jar", "java", "working java"])
def test_other_scores_print_without_it(mmt, write, references, monkeypatch, tmp_path, missing):
    if missing != "jar":
        monkeypatch.setenv("METEOR_JAR", write("some.jar", []) if "java" in missing else "gone.jar")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    if missing == "working java":
        Path(write("java", ["#!/bin/sh", "exit 1"])).chmod(0o755)
    result = mmt("score", write("ref", references), "--reference", "ref", "--language", "de", "--json")
    [system] = json.loads(result.stdout)["systems"]
    assert (result.exit_code, system["chrf"], system["meteor"]) == (0, 100, None)
    [line] = result.stderr.splitlines()
    assert "mmt install-meteor" in line
    assert ("needs Java" in line) == ("java" in missing)


@pytest.mark.parametrize("name", ["gone.jar", "ref"])
def test_a_wrong_meteor_jar_is_refused(mmt, jar, write, references, name):
    result = mmt(
        "score", write("ref", references), "--reference", "ref", "--language", "de", "--meteor-jar", name
    )
    assert result.exit_code == 2
    assert name in result.stderr
