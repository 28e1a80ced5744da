"""Named systems, their baselines, the paper's table and several studies in one folder."""

import base64
import csv
import html
import json
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from mmt_plugin.study.report.baselines import baselines_of, in_words
from mmt_plugin.study.report.latex import as_latex
from mmt_plugin.study.report.results import Results, System
from mmt_plugin.study.report.summary import Figures, Row, Summary
from mmt_plugin.study.report.writing import write_report

NAMES = [r"_<b>$x$ & 5% \a", "+ R-Drop, λ = 5"]


def systems(*titles):
    """`a x` is the architecture a with the embeddings x, and a single word is a named system."""
    names = [title.split()[0] for title in titles]
    return [
        System(name, name, [*title.split(), "random"][1], names.count(name) == 1, title)
        for name, title in zip(names, titles, strict=True)
    ]


@pytest.mark.parametrize(
    ("titles", "chosen", "expected", "words"),
    [
        ("A,B,C", None, ",A,A", "A"),
        ("A,B,C", "B", "B,,B", "B"),
        ("a random,b random", None, ",a random", "a random"),
        ("a x,a y,b x", "random", ",a x,a x", "a x"),
        ("a x,a random,b random,b x", None, "a random,,,b random", "random with the same model"),
        ("A,B,a random,a x", None, ",A,,a random", "A (for a x: random with the same model)"),
        ("a x,a y,b x,b y", "a", ",,a x,a y", "a with the same embeddings"),
        ("a x,a y,b x,b y", "y", "a y,,b y,", "y with the same model"),
        ("a x,a y,b x,b y", "a y", "a y,,a y,a y", "a y"),
    ],
)
def test_every_system_has_a_baseline_or_is_one(titles, chosen, expected, words):
    rows = systems(*titles.split(","))
    found = baselines_of(rows, chosen)
    assert ",".join(found[row].title if row in found else "" for row in rows) == expected
    assert in_words(found) == words


def paper_table():
    named = [System(name, "lstm", "random", True, name) for name in (NAMES[0], "[CLS] --a|b", NAMES[1])]
    scores = {"test2016": [40.0, 41.256, 41.264], "ms_coco": [30.5, 9.0, 29.0]}
    tables = []
    for test, means in scores.items():
        rows = [
            Row(system, 2, [1, 2], None if system is named[0] else named[0], {"bleu": Figures(mean, 0.25)})
            for system, mean in zip(named, means, strict=True)
        ]
        rows[1].figures["bleu"].p_value, rows[1].figures["bleu"].p_covers = 0.01, "seeds and sentences"
        test_set = SimpleNamespace(name=test, study="My study", pair="en-de")
        tables.append(Summary(test_set, rows, {"bleu": "tok:none"}, {}))
    return as_latex(Results(["My study"], [], []), tables, None)


def test_the_papers_table():
    latex = paper_table().replace(r"{\scriptsize$\,\pm\,$0.25}", "")
    first = r"\_\ensuremath{<}b\ensuremath{>}\$x\$ \& 5\% {\textbackslash}a"
    assert [line for line in latex.splitlines() if line.endswith(r"\\")] == [
        r" & \multicolumn{1}{c}{test2016} & \multicolumn{1}{c}{ms\_coco} \\",
        r"System & BLEU & BLEU \\",
        first + r" & 40.00 & \textbf{30.50} \\",
        r"{}[CLS] -{}-a\textbar{}b & \textbf{41.26}$^*$ & \phantom{0}9.00$^*$ \\",
        r"+ R-Drop, \ensuremath{\lambda} = 5 & \textbf{41.26} & 29.00 \\",
    ]
    assert f"0.05 against {first}.}}\n\\label{{tab:my-study-en-de}}" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_the_table(tmp_path):
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{paper_table()}\\end{{document}}\n")
    result = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stdout


def test_two_study_files_in_one_folder_are_both_reported_under_their_names(bench, run):
    named = {NAMES[0]: {"architecture": "nmt_gru"}, NAMES[1]: {"architecture": "lstm"}}
    bench.describe([{"pairs": "en-de"}], systems=named, vectors=None)
    bench.steer("real-score", "")
    run()
    first, bench.file = bench.file, bench.folder / "second.yaml"
    bench.describe({"architectures": "vagnet_gru"}, data=bench.add_features())
    bench.steer("fail", "fairseq-train")
    assert "also holds the study 'study'" in run(status=1).stderr

    report = write_report(bench.output)
    rows = [row for row in report.data["rows"] if row["metric"] == "bleu"]
    assert [(row["study"], row["system"], row["baseline"]) for row in rows] == [
        ("study", NAMES[0], None),
        ("study", NAMES[1], NAMES[0]),
    ]
    assert rows[1]["gain"] == pytest.approx(rows[1]["mean"] - rows[0]["mean"]) and rows[1]["p_value"] > 0
    assert re.findall(r"## (\w+), en-de", report.markdown) == ["second", "study"]
    with open(report.files[1], newline="", encoding="utf-8") as file:
        assert [row["system"] for row in csv.DictReader(file)][3:5] == [NAMES[0], f"'{NAMES[1]}"]
    page = report.files[-1].read_text()
    plot = base64.b64decode(re.findall(r'base64,([^"]*)', page)[-1]).decode()
    assert all(html.escape(name) in text for name in NAMES for text in (page, plot)) and NAMES[0] not in page

    # The first file again, without one of its systems.
    bench.file = first
    bench.describe([{"pairs": "en-de", "systems": NAMES[0]}], systems=named, vectors=None)
    run()
    assert [json.loads(path.read_text())["name"] for path in bench.output.glob("earlier/*")] == ["second"]
    assert "Trained cells that are left out: 1." in write_report(bench.output).markdown
    bench.file = first.rename(bench.folder / "renamed.yaml")
    run()
    assert len(list(bench.output.glob("earlier/*"))) == 1
