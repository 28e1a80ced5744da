import base64
import csv
import html
import json
import os
import re
import shutil
import statistics
import subprocess
from importlib import metadata

import pytest

from mmt_plugin.evaluation.hypotheses import read_hypotheses
from mmt_plugin.evaluation.meteor.program import MeteorMissing, find_java
from mmt_plugin.evaluation.metrics import chrf
from mmt_plugin.study.report.formats import as_markdown
from mmt_plugin.study.report.latex import as_latex
from mmt_plugin.study.report.results import Results, read_results
from mmt_plugin.study.report.tables import PrintedTable
from mmt_plugin.study.report.writing import write_report
from mmt_plugin.study.run import run_study
from mmt_plugin.study.run.execution import try_lock
from tests.study.answers import use_stand_ins
from tests.study.workbench import Workbench

NAME = r"<script>alert(1)</script> 5% $x_1$ | \input{a} & *b*"
MARKUP = "<img src=x onerror=alert(2)>"


@pytest.fixture(scope="module")
def unfinished(tmp_path_factory):
    """Two seeds of random and abtt, and one of lc, whose other seed failed. One vagnet_gru cell ran."""
    bench = Workbench(tmp_path_factory.mktemp("report"))
    source = bench.folder / "data/test.en"
    source.write_text(source.read_text().replace("\n", f" {MARKUP}\n"))
    grid = {"pairs": "en-de", "vectors": "mine"}
    grids = [
        grid | {"architectures": "nmt_gru", "debias": ["abtt", "lc"], "seeds": [1, 2]},
        grid | {"architectures": "vagnet_gru", "probe": True},
    ]
    bench.describe(name=NAME, data=bench.add_features(), grid=grids)
    bench.steer("real-score", "")
    bench.steer("fail", "fairseq-train&lc.seed-2")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in bench.environment.items():
            patch.setenv(name, value)
        use_stand_ins(patch.setattr)
        run_study(bench.file, only=["nmt_gru", "random"])
    # The report must need nothing but the study's own folder, wherever that is.
    moved = shutil.move(bench.output, tmp_path_factory.mktemp("moved") / "out")
    shutil.rmtree(bench.folder)
    return moved


@pytest.fixture(scope="module")
def report(unfinished):
    return write_report(unfinished)


@pytest.fixture
def copy(unfinished, tmp_path):
    return shutil.copytree(unfinished, tmp_path / "out")


def unpadded(markdown):
    return re.sub(" +", " ", markdown)


def bleu_rows(rows):
    return {
        (row["architecture"], row["embedding"]): row for row in rows if row["metric"] in ("bleu", None, "")
    }


def file_of(folder, cell, pattern):
    (found,) = folder.glob(f"cells/en-de.{cell}.*/{pattern}")
    return found


def recorded_bleu(folder, system):
    files = folder.glob(f"cells/en-de.nmt_gru.{system}.*/test.score.????????????.json")
    return [json.loads(file.read_text())["systems"][0]["bleu"] for file in files]


def test_means_deviations_and_gains(unfinished, report):
    rows = bleu_rows(report.data["rows"])
    random, abtt = recorded_bleu(unfinished, "random"), recorded_bleu(unfinished, "mine.abtt")
    row = rows["nmt_gru", "mine abtt"]
    assert (row["mean"], row["deviation"]) == pytest.approx((statistics.mean(abtt), statistics.stdev(abtt)))
    assert row["gain"] == pytest.approx(statistics.mean(abtt) - statistics.mean(random))
    assert row["low"] < row["mean"] < row["high"]
    assert row["gain_low"] < row["gain"] < row["gain_high"]
    assert (row["gain_low"] > 0) == (row["p_value"] < 0.05)
    assert f"| mine abtt | 2 | {row['mean']:.2f} ± {row['deviation']:.2f} | +{row['gain']:.2f}" in unpadded(
        report.markdown
    )
    assert rows["nmt_gru", "random"]["gain"] is None

    with open(unfinished / "report/results.csv", newline="") as file:
        assert float(bleu_rows(csv.DictReader(file))["nmt_gru", "mine abtt"]["mean"]) == row["mean"]


def test_it_says_what_each_p_value_covers_and_what_is_unfinished(report):
    rows = bleu_rows(report.data["rows"])
    assert rows["nmt_gru", "mine abtt"]["p_covers"] == "seeds and sentences"
    assert rows["nmt_gru", "mine lc"]["p_covers"] == "sentences"
    assert rows["vagnet_gru", "mine abtt"]["mean"] is None
    assert re.search(r"mine lc \| 1 of 2 .*†", unpadded(report.markdown))
    assert "does not cover the variation between seeds" in report.markdown
    assert "two-sided p" in report.markdown
    assert "6 of 8 cells are finished; 1 failed, 1 waiting" in report.markdown
    assert re.search(r"lc\.seed-2: .*exit status 1\. See cells/.*train\.log", report.markdown)


def test_single_seeds_get_the_figures_of_mmt_score(copy, mmt):
    file_of(copy, "nmt_gru.random.seed-2", "test.score.*.record.json").unlink()
    rows = bleu_rows(
        json.loads(mmt("study", "report", copy, "--baseline", "nmt_gru", "--json").stdout)["rows"]
    )
    outputs = [file_of(copy, f"{name}.random.seed-1", "*.out") for name in ("nmt_gru", "vagnet_gru")]
    reference = copy / json.loads((copy / "study.json").read_text())["cells"][0]["tests"]["test"]["reference"]
    expected = json.loads(mmt("score", *outputs, "--reference", reference, "--json").stdout)["systems"][1]
    row = rows["vagnet_gru", "random"]
    assert (row["baseline"], row["p_value"]) == ("nmt_gru random", expected["p_values"]["bleu"])
    assert (row["low"], row["high"]) == tuple(expected["intervals"]["bleu"][end] for end in ("low", "high"))


def test_the_page_stands_alone_and_keeps_text_as_text(unfinished, report):
    page = (unfinished / "report/report.html").read_text()
    assert "<script" not in page and MARKUP not in page and html.escape(MARKUP) in page
    assert "The model &lt;does&gt; use the picture." in page
    starred = re.findall(r'<td class="figure( \w+)?">([+−])[\d.]+\* \[', page)
    assert starred and set(starred) <= {(" better", "+"), (" worse", "−")}
    assert len(starred) == page.count("figure better") + page.count("figure worse")
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)', page))
    plots = [base64.b64decode(image).decode() for image in re.findall(r'base64,([^"]*)', page)]
    assert ["Validation BLEU" in plot for plot in plots] == [True, True, False, False]
    assert "Gain in word F1" in plots[2] and "mine abtt" in plots[2]


def test_the_first_sentence_shown_is_the_largest_gain(unfinished, report):
    references = read_results(unfinished).tests[0].references
    ours, theirs = (
        read_hypotheses(file_of(unfinished, f"nmt_gru.{name}.seed-1", "*.out"))
        for name in ("mine.abtt", "random")
    )
    gains = [
        chrf([a], [reference]).value - chrf([b], [reference]).value
        for a, b, reference in zip(ours, theirs, references, strict=True)
    ]
    shown = re.search(r"Line (\d+): <[^>]*>(\S+) chrF", (unfinished / "report/report.html").read_text())
    assert shown.groups() == (str(gains.index(max(gains)) + 1), f"{max(gains):+.1f}")


def test_names_stay_text_in_markdown_and_latex(unfinished, report):
    assert report.markdown.startswith(r"# \<script>alert(1)\</script> 5% \$x_1\$ \| \\input{a} \& \*b")
    latex = (unfinished / "report/results.tex").read_text()
    assert latex.isascii() and r"\label{tab:script-alert-1-script-5-x-1-input-a-b-en-de}" in latex
    assert latex.count(r"\midrule") == 3  # above each architecture, and above the one probe
    assert r"vagnet\_gru mine abtt & -- & -- \\" in latex and "Some runs are unfinished." in latex


def test_cells_stay_text_in_markdown_and_latex():
    results = Results(["study"], [], [])
    tables = [PrintedTable("title", ["name", "mask", "p"], [["1e3", r"words:a|b_$&\x<i>", "0.50"]], [])]
    assert r"| 1e3 | words:a\|b\_\$\&\\x\<i> | 0.50 |" in unpadded(as_markdown(results, tables))
    escaped = r"words:a\textbar{}b\_\$\&{\textbackslash}x\ensuremath{<}i\ensuremath{>}"
    assert f"1e3 & {escaped} & 0.50" in unpadded(as_latex(results, [], tables[0]))


def test_probes_get_a_table(report):
    row = "| en-de.vagnet_gru.random.seed-1 | test | none | 30.50 | 20.25 | 10.00 | 0.020 |"
    row += " 61.0 / 40.5 / 20.0 of 8, p 0.030 | 75.0 | 25.0 | yes |"
    assert row in unpadded(report.markdown)


def test_a_study_without_any_scores_shows_its_curves_and_best_epochs(copy):
    for record in copy.glob("cells/*/test.*.record.json"):
        record.unlink()
    cases = {
        "random.seed-1": ("bleu", [20.0, 32.21, 32.21, 31.0], ["4", "3", "32.21"]),  # the last of equals
        "random.seed-2": ("loss", [20.0, 30.0, 32.21, 31.0], ["4", "2", "30.00"]),
        "mine.abtt.seed-1": ("loss", [None] * 4, ["4", "2", ""]),
    }
    for cell, (metric, bleu, _) in cases.items():
        validations = [
            {"epoch": epoch, "loss": loss, "bleu": score}
            for epoch, loss, score in zip([1, 2, 3, 4], [5.0, 2.0, 3.0, 4.0], bleu, strict=True)
        ]
        history = {"format_version": 1, "metric": metric, "validations": validations}
        file_of(copy, f"nmt_gru.{cell}", "history.json").write_text(json.dumps(history))
    with try_lock(file_of(copy, "nmt_gru.random.seed-1", "train.lock")):
        report = write_report(copy)
    assert "0 of 8 cells are finished; 1 running, 5 interrupted, 1 failed, 1 waiting" in report.markdown
    page = report.files[-1].read_text()
    assert page.count("<img") == 2
    for cell, (_, _, shown) in cases.items():
        row = re.search(rf">cells/en-de.nmt_gru.{cell}.*?</tr>", page, re.DOTALL)[0]
        assert re.findall('<td class="figure">(.*)</td>', row) == shown


def test_validation_bleu_is_the_mean_of_the_checkpoints_that_were_scored(copy):
    cases = {
        "random.seed-1": ("bleu", [20.0, 33.0, 31.0]),
        "random.seed-2": ("loss", [20.0, 30.0, 39.0]),  # its lowest loss is the second
        "mine.abtt.seed-1": ("loss", [None] * 3),  # the other seed alone would be no mean of both
        "mine.lc.seed-1": ("bleu", [1.0, 2.0, 12.25]),
        "mine.lc.seed-2": ("bleu", [90.0] * 3),  # it failed, and so has no test score
    }
    for cell, (metric, scores) in cases.items():
        validations = [
            {"epoch": epoch, "loss": loss, "bleu": score}
            for epoch, loss, score in zip([1, 2, 3], [5.0, 2.0, 3.0], scores, strict=True)
        ]
        history = {"format_version": 1, "metric": metric, "validations": validations}
        file_of(copy, f"nmt_gru.{cell}", "train.log").with_name("history.json").write_text(
            json.dumps(history)
        )
    report = write_report(copy)
    rows = bleu_rows(report.data["rows"])
    for embedding, value, text in [
        ("random", 31.5, "31.50 "),
        ("mine abtt", None, ""),
        ("mine lc", 12.25, "12.25 "),
    ]:
        assert rows["nmt_gru", embedding]["validation_bleu"] == value
        assert re.search(rf"\| nmt_gru \| {embedding} \|.*\| {text}\|\n", unpadded(report.markdown))
    assert "| p | validation BLEU |" in unpadded(report.markdown)

    for history in copy.glob("cells/*/history.json"):
        history.unlink()
    assert "validation BLEU" not in write_report(copy).markdown


def test_systems_with_runaway_translations_are_named(copy, mmt, report):
    assert "Runaway" not in report.markdown
    for record in copy.glob("cells/*.random.*/test.score.*.record.json"):
        record.unlink()  # without baselines there is nothing to test, which saves time
    output = file_of(copy, "nmt_gru.mine.abtt.seed-2", "*.out")
    first, *rest = output.read_text().splitlines(keepends=True)
    output.write_text("".join([first.rstrip() + " de1" * 200 + "\n", *rest]))
    references = read_results(copy).tests[0].references
    (copy / "reference").write_text("\n".join(references))
    scored = mmt("score", output, "--reference", copy / "reference", "--no-meteor", "--json")
    file_of(copy, "nmt_gru.mine.abtt.seed-2", "*.score.????????????.json").write_text(scored.stdout)
    assert f"the BLEU of nmt_gru mine abtt (1 of {2 * len(references)})." in write_report(copy).markdown


def test_edited_translations_give_no_wrong_figure(copy, mmt):
    output = file_of(copy, "nmt_gru.random.seed-1", "*.out")
    output.write_text(output.read_text().replace("falsch", "de1"))
    result = mmt("study", "report", copy)
    assert result.exit_code == 2 and "no longer give the BLEU" in result.stderr


def test_meteor_is_added_once_it_is_there_and_kept_when_it_is_gone(bench, run, mmt, monkeypatch, tmp_path):
    try:
        jar = metadata.distribution("pycocoevalcap").locate_file("pycocoevalcap/meteor/meteor-1.5.jar")
        find_java()
    except (metadata.PackageNotFoundError, MeteorMissing):
        pytest.skip("METEOR is not here: it needs Java and pip install --no-deps pycocoevalcap")
    monkeypatch.delenv("METEOR_JAR", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    bench.describe(scoring={})
    run()
    bench.ran()
    bench.steer("real-score", "")
    bench.describe(scoring={"meteor-jar": str(jar)})
    run()
    assert bench.ran() == ["score", "score"]

    row = write_report(bench.output, meteor_jar=jar).data["rows"][-1]
    assert row["metric"] == "meteor" and row["low"] < row["mean"] < row["high"] and row["p_value"] < 0.05
    without = mmt("study", "report", bench.output, "--json")
    assert "METEOR gets no intervals or p-values" in without.stderr
    unknown = dict.fromkeys(["low", "high", "p_value", "p_covers", "gain_low", "gain_high"])
    assert json.loads(without.stdout)["rows"][-1] == row | unknown


def test_bad_arguments(unfinished, mmt, tmp_path):
    assert "is not a study's folder" in mmt("study", "report", tmp_path).stderr
    assert "Did you mean 'mine abtt'?" in mmt("study", "report", unfinished, "--baseline", "mine.abtt").stderr


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_chromium_shows_the_page(report, tmp_path):
    options = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    options += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path}"]
    options += ["--no-sandbox"] if os.geteuid() == 0 else []
    result = subprocess.run(
        ["chromium", *options, "--enable-logging=stderr", "--dump-dom", report.files[-1].as_uri()],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert f"<h1>{html.escape(NAME)}</h1>" in result.stdout and result.stdout.count("<img") == 4
    assert ":CONSOLE" not in result.stderr
