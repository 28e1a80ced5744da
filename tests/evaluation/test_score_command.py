import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sacrebleu import BLEU, CHRF, TER

from mmt_plugin.evaluation import seeds
from mmt_plugin.evaluation.metrics import bleu


@pytest.fixture
def score(mmt, write, references):
    write("ref", references)

    def run(*arguments, **options):
        return mmt("score", "--reference", "ref", "--no-meteor", *arguments, **options)

    return run


def systems_of(result):
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)["systems"]


def test_tokeniser_casing_and_two_references_equal_sacrebleus(score, write, references, perturb):
    said, second = [line.title() for line in perturb(references, 0.3, 1)], perturb(references, 0.3, 2)
    options = "--reference", write("second", second), "--tokenize", "intl", "--lowercase", "--json"
    result = json.loads(score(write("out", said), *options, "--metric", "TER", "--metric", "chrF++").stdout)
    metrics = {"bleu": BLEU(lowercase=True, tokenize="intl"), "chrf": CHRF(lowercase=True), "ter": TER()}
    for name, metric in (metrics | {"chrf++": CHRF(lowercase=True, word_order=2)}).items():
        assert result["systems"][0][name] == metric.corpus_score(said, [references, second]).score
        assert result["signatures"][name] == str(metric.get_signature())


@pytest.mark.parametrize("words", [0, 5, 99])
def test_brevity_penalty_equals_sacrebleus(score, write, references, words):
    said = [" ".join(f"{line} und".split()[:words]) for line in references]
    expected = BLEU(tokenize="none").corpus_score(said, [references])
    [system] = systems_of(score(write("out", said), "--json", "--force"))
    assert (system["brevity_penalty"], system["length_ratio"]) == (expected.bp, expected.ratio)
    assert f"{expected.bp:.3f} {expected.ratio:.3f}" in " ".join(score("out", "--force").stdout.split())


def test_ter_counts_chinese_characters(score, write):
    write("ref", ["两个孩子在海边玩。"])
    [system] = systems_of(score(write("out", ["三个孩子在海边玩。"]), "--metric", "ter", "--json"))
    assert system["ter"] == pytest.approx(100 / 9)


def test_translations_are_saved_in_order_and_joined(score, write, references, perturb, generated):
    said = ["", *perturb(references, 0.3, 1)[1:]]
    write("out", generated([line.replace("hund", "hu@@ nd") for line in said], references, 2))
    saving = "--save-translations", "first", "--save-translations", "second"
    assert score("out", "ref", "--remove-bpe", *saving, "--trials", 1, "--resamples", 1).exit_code == 0
    for name, lines in (("first", said), ("second", references)):
        assert Path(name).read_text(encoding="utf-8") == "".join(f"{line}\n" for line in lines)


def test_runs_are_the_seeds_of_a_system_and_get_the_studies_test(score, write, references, perturb):
    texts = {
        name: perturb(references, 0.4 if "a" in name else 0.2, name) for name in "a1 a2 a3 b1 b2 c".split()
    }
    scores = {write(name, lines): bleu(lines, references) for name, lines in texts.items()}
    first, second = ([scores[name] for name in scores if letter in name] for letter in "ab")
    files = "--system A a1 a2 --resamples 50 a3 --seed 7 --system=B b1 b2 --system C c".split()
    a, b, c = systems_of(score(*files, "--json"))
    values = [run.value for run in first]
    assert [(run["name"], run["bleu"]) for run in a["runs"]] == [
        *zip(["a1", "a2", "a3"], values, strict=True)
    ]
    assert (a["bleu"], a["deviations"]["bleu"]) == pytest.approx((np.mean(values), np.std(values, ddof=1)))
    assert (a["intervals"]["bleu"]["low"], a["intervals"]["bleu"]["high"]) == seeds.interval(first, 50, 7)
    assert (b["p_values"]["bleu"], b["p_covers"]) == seeds.significance(second, first, 50, 7)
    assert (a["p_covers"], b["p_covers"], c["p_covers"]) == (None, "seeds and sentences", "sentences")
    bleu_table = score(*files).stdout.partition("\n\n")[0]
    rows = {line.split()[0]: line.split()[1:] for line in bleu_table.splitlines()}
    assert rows["A"][0:4:3] == [f"{np.mean(values):.2f}", f"{np.std(values, ddof=1):.2f}"]
    assert rows["a2"][0] == f"{values[1]:.2f}"
    assert rows["C"][3].endswith("†") and "†" not in "".join(rows["B"])


def test_one_system_has_an_interval_which_for_ter_may_pass_100(score, write, references):
    write("long", [f"{line} {line} {line}" for line in references])
    result = score("--system", "A", "long", "long", "--metric", "ter", "--resamples", 20, "--json")
    [system] = systems_of(result)
    assert system["intervals"]["ter"]["high"] == pytest.approx(200) and system["p_values"]["ter"] is None
    assert "Some runs of A have the same translations" in result.stderr


def test_plain_text_fairseqs_output_and_a_pipe_agree(score, write, references, perturb, generated):
    said = ["", *perturb(references, 0.3, 1)[1:-1], ""]
    files = write("plain", said), write("generated", generated(said, references, 2))
    result = score(*files, "-", "--json", input="\n".join(said) + "\n")
    plain, *others = systems_of(result)
    assert [(system["bleu"], system["p_values"]["bleu"]) for system in others] == [(plain["bleu"], 1)] * 2
    assert result.stderr == ""


@pytest.mark.parametrize(
    "arguments",
    [
        ["--remove-bpe", "bpe"],
        ["bpe", "--remove-bpe"],
        ["--remove-bpe", "@@ ", "bpe"],
        ["bpe", "--remove-bpe=@@ "],
        ["--remove-bpe", "subword_nmt", "bpe"],
        ["--remove-bpe", "spm"],
        ["--remove-bpe", "sentencepiece", "spm"],
        ["spm", "--remove-bpe", "--force"],
    ],
)
def test_remove_bpe_wherever_it_stands(score, write, references, arguments):
    write("bpe", [line.replace("hund", "hu@@ nd") for line in references])
    write("spm", ["▁" + line.replace(" ", " ▁").replace("hund", "hu nd") for line in references])
    [system] = systems_of(score("--json", *arguments))
    assert system["bleu"] == pytest.approx(100)


def test_a_mismatch_is_refused_unless_forced(score, write, references):
    write("raw", [line.capitalize().replace(" .", ".") for line in references])
    refused, forced = score("raw"), score("raw", "--force", "--json")
    assert (refused.exit_code, refused.stdout) == (2, "")
    for words in ("raw (see sentence 1) has capital letters", "ref is tokenised"):
        assert words in refused.stderr
        assert words in forced.stderr
    assert systems_of(forced)[0]["bleu"] < 80


def test_warnings(mmt, write):
    result = mmt("score", write("raw", ["Ein Hund."]), "raw", "--reference", "raw")
    assert result.exit_code == 0 and "--language" in result.stderr and "mean little" in result.stderr


def test_raw_text_is_scored_with_sacrebleus_defaults(score, write, references, perturb):
    said, wanted = (
        [line.replace(" .", ".") for line in text] for text in (perturb(references, 0.3, 1), references)
    )
    write("ref", wanted)
    result, metric = json.loads(score(write("out", said), "--json").stdout), BLEU()
    assert result["systems"][0]["bleu"] == metric.corpus_score(said, [wanted]).score
    assert result["signatures"]["bleu"] == str(metric.get_signature())


@pytest.mark.parametrize(
    ("line", "language"),
    [
        ("二人の子供が海辺で砂の城を作っている。", "ja"),
        ("两个孩子在海边玩。", "zh"),
        ("เด็กสองคนเล่นบนชายหาด", "th"),
    ],
)
def test_text_without_spaces_matches_itself(score, write, line, language):
    assert systems_of(score(write("ref", [line]), "--json"))[0]["bleu"] == pytest.approx(100)
    result = score("ref", "--json", "--language", language)
    if language == "ja" and not importlib.util.find_spec("MeCab"):
        assert result.exit_code == 2 and "pip install sacrebleu[ja]" in result.stderr
    else:
        assert systems_of(result)[0]["bleu"] == pytest.approx(100)


def test_a_blank_line_does_not_make_counts_agree(score, write, references, generated):
    write("ref", [*references, ""])
    assert json.loads(score(write("out", references), "--json").stdout)["sentences"] == 61
    assert json.loads(score(write("out", generated([*references, "x"])), "--json").stdout)["sentences"] == 62
    refused = score(write("out", ["title", *["ein hund ."] * 61]))
    assert refused.exit_code == 2 and "whose last line is blank" in refused.stderr
    write("ref", ["title", *references])
    refused = score(write("out", [*references, ""]))
    assert refused.exit_code == 2 and "out of step" in refused.stderr


def test_files_that_do_not_belong_together_are_refused_unless_forced(score, write, references, generated):
    output = generated(references, references)
    cases = {
        "its T- lines": [write("other", generated(references[::-1], references[::-1]))],
        "out of order": [
            write("unsorted", [line.split("\t")[2] for line in output if line.startswith("H-")])
        ],
        "out of step": [write("weak", generated([""] * 61, [*references[:45], "x", *references[45:-1]]))],
        "target side": ["ref", "--train-text", write("en", ["a dog ."]), "--no-plot"],
    }
    for message, arguments in cases.items():
        refused, forced = score(*arguments), score(*arguments, "--force")
        assert (refused.exit_code, refused.stdout, forced.exit_code) == (2, "", 0)
        assert message in refused.stderr and message in forced.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["short"], "short has 60 lines and ref has 61"),
        (["long"], "long has 62 lines and ref has 61"),
        (["ref", "--reference", "short"], "short has 60 lines and ref has 61"),
        (["ref", "--reference", "empty"], "empty has no text"),
        (["ref", "--reference", "generated"], "generated is fairseq's output"),
        (["generated"], "generated lacks sentence 56 and 4 more"),
        (["gone"], "gone: no such file"),
        (["-", "-"], "only once"),
        (["ref", "--metric", "comet"], "Choose from: chrf++, ter"),
        (["--system", "a.png", "ref"], "--system needs a name"),
        (["--system", "--json", "ref"], "--system needs a name"),
        (["ref", "--system", "A"], "A has no files"),
        (["--system", "A", "ref", "--system", "A", "ref"], "Two systems are named A"),
        (["ref", "ref", "--save-translations", "plain"], "2 in all, not 1"),
        (["a.png", "--save-translations", "./ref"], "also an input"),
        (["ref", "--tokenize", "moses"], "Choose from: none"),
        (["ref", "--remove-bpe=letters"], "Use subword_nmt or sentencepiece"),
        (["ref", "--plot", "a.png"], "give --train-text"),
        (["ref", "--train-text", "empty"], "empty has no text"),
        (["ref", "--train-text", "ref", "--plot", "a.txt"], "must end in .png"),
        (["a.png", "--train-text", "ref", "--plot", "./a.png"], "also an input"),
    ],
)
def test_bad_input(score, write, references, generated, arguments, message):
    write("short", references[1:])
    write("long", [*references, "x"])
    write("a.png", references)
    write("empty", [])
    write("generated", generated(references[:56]))
    result = score(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_tables_and_plot(score, write, references, perturb):
    files = (
        write("[red]a", perturb(references, 0.3, 1)),
        "ref",
        "--train-text",
        write("train", references[:20]),
    )
    first, _ = systems_of(score(*files, "--json", "--no-plot", "--trials", 1))
    assert not Path("word-f1.png").exists()
    assert sum(bucket["reference_tokens"] for bucket in first["word_f1"]) == len(" ".join(references).split())
    rows = [line.split() for line in score(*files).stdout.splitlines()]
    assert ["[red]a", f"{first['bleu']:.2f}", "±"] in [row[:3] for row in rows]
    assert ["ref", "100.00", "±", "0.00", "*0.0001"] in [row[:5] for row in rows]
    bucket = first["word_f1"][5]
    assert ["5-9", str(bucket["reference_tokens"]), f"{bucket['f1']:.1f}", "100.0"] in rows
    assert Path("word-f1.png").read_bytes().startswith(b"\x89PNG")


def test_scoring_imports_no_torch(write, references):
    write("ref", references)
    code = (
        "import sys; from mmt_plugin.cli import main; "
        "main(['score', 'ref', '--reference', 'ref'], standalone_mode=False)"
        "; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
