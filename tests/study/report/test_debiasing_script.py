"""examples/multi30k/report_debiasing.py."""

import importlib
import json

import pytest
import yaml
from PIL import Image

from mmt_plugin.errors import InputError
from tests.conftest import ROOT


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/multi30k")
    return importlib.import_module("report_debiasing")


def test_rare_words_are_those_seen_1_to_9_times(script):
    counts = {"once": 1, "nine": 9, "ten": 10}
    score = script.rare_word_f1(["once once ten new", "ten"], ["once nine ten new", "nine"], counts)
    assert score.statistics.tolist() == [[1, 4], [0, 1]]
    assert score.value == 40


def test_its_gains_are_those_of_the_study_report(script, bench, run, mmt):
    grids = yaml.safe_load((ROOT / "examples/multi30k/debiasing.yaml").read_text())["grid"]
    files = {"files": {"en": "en.vec", "de": "de.vec"}}
    bench.describe([grid | {"seeds": [1, 2]} for grid in grids], vectors={"published": files, "glove": files})
    bench.steer("real-score", "")
    run("--only", "random")
    with pytest.raises(InputError, match=r"published\.none\.seed-1 is not finished"):
        script.read_study(bench.output)
    run()
    for path in bench.output.glob("embeddings/*/coverage.json"):
        path.write_text(json.dumps({"length_after": 2 if ".en." in path.parent.name else 3}))

    found = script.read_study(bench.output)
    rows = json.loads(mmt("study", "report", bench.output, "--json").stdout)["rows"]
    assert len(found) == 8 and len(rows) == 16
    for row in rows[2:]:
        gain, margin = script.gain_of(found, ([row["embedding"]], ["random"]), row["metric"])
        assert (gain - margin, gain + margin) == pytest.approx((row["gain_low"], row["gain_high"]))
    assert "| glove abtt norm-keep | 2.00 / 3.00 |" in script.tables(found)
    script.draw(found, bench.folder / "plot.png")
    assert Image.open(bench.folder / "plot.png").format == "PNG"
