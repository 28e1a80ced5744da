import json
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def score(mmt, write, references):
    write("ref", references)

    def run(*arguments, **options):
        return mmt("score", "--reference", "ref", "--no-meteor", *arguments, **options)

    return run


def systems_of(result):
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)["systems"]


def sacrebleu(*arguments):
    command = [sys.executable, "-m", "sacrebleu", *arguments, "-m", "bleu", "chrf", "--force", "-f", "json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def assert_equals_paired_test(ours, reference, files):
    # The command can't print its paired test as JSON under numpy 2, so its table is read.
    command = [
        sys.executable,
        "-m",
        "sacrebleu",
        reference,
        "-i",
        *files,
        "-m",
        "bleu",
        "chrf",
        "-tok",
        "none",
    ]
    command += ["--paired-bs", "-f", "latex", "-w", "3", "--no-color", "--force"]
    table = subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout
    for system in ours:
        for metric in ("bleu", "chrf"):
            interval, p_value = system["intervals"][metric], system["p_values"][metric]
            cell = f"{system[metric]:.3f} ({interval['mean']:.3f} ± {interval['margin']:.3f})"
            assert cell in table
            assert p_value is None or table.partition(cell)[2].lstrip().startswith(f"(p = {p_value:.4f})")


def test_intervals_and_p_values_equal_sacrebleus_command(score, write, references, perturb):
    files = [write(name, perturb(references, 0.3, seed)) for seed, name in enumerate("abc")]
    assert_equals_paired_test(systems_of(score(*files, "--json")), "ref", files)


def test_p_values_on_multi30k(mmt, real_data, write, perturb):
    reference = real_data / "multi30k/tok/test_2016_flickr.lc.norm.tok.de"
    lines = reference.read_text(encoding="utf-8").splitlines()
    files = [write(name, perturb(lines, 0.25, seed)) for seed, name in enumerate("ab")]
    assert_equals_paired_test(
        systems_of(mmt("score", *files, "--reference", reference, "--json")), reference, files
    )


def test_tokeniser_casing_and_two_references_equal_sacrebleus_command(score, write, references, perturb):
    write("out", [line.title() for line in perturb(references, 0.3, 1)])
    write("second", perturb(references, 0.3, 2))
    result = json.loads(
        score("out", "--reference", "second", "--tokenize", "intl", "--lowercase", "--json").stdout
    )
    theirs = sacrebleu("ref", "second", "-i", "out", "-tok", "intl", "-lc", "--chrf-lowercase", "-w", "8")
    for metric, expected in zip(("bleu", "chrf"), theirs, strict=True):
        assert result["systems"][0][metric] == pytest.approx(expected["score"], abs=1e-7)
        assert result["signatures"][metric] == expected["signature"]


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
    for words in ("raw (see sentence 1) has capital letters", "ref (see sentence 1) is tokenised"):
        assert words in refused.stderr
        assert words in forced.stderr
    assert systems_of(forced)[0]["bleu"] < 80


def test_warnings(mmt, score, write, references, generated):
    assert "other sentences" in score(write("out", generated(references, references[::-1]))).stderr
    assert "target side" in score("ref", "--train-text", write("en", ["a dog ."]), "--no-plot").stderr
    result = mmt("score", write("raw", ["Ein Hund."]), "raw", "--reference", "raw")
    for words in ("--tokenize 13a", "--language", "mean little"):
        assert words in result.stderr


def test_an_empty_last_reference_counts_if_it_has_a_translation(score, write, references):
    write("ref", [*references, ""])
    for lines in (references, [*references, "x"]):
        assert json.loads(score(write("out", lines), "--json").stdout)["sentences"] == len(lines)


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
        (["ref", "--tokenize", "moses"], "Use one of none"),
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
    first, _ = systems_of(score(*files, "--json", "--no-plot"))
    assert not Path("word-f1.png").exists()
    assert sum(bucket["reference_tokens"] for bucket in first["word_f1"]) == len(" ".join(references).split())
    rows = [line.split() for line in score(*files).stdout.splitlines()]
    assert ["[red]a", f"{first['bleu']:.2f}", "±"] in [row[:3] for row in rows]
    assert ["ref", "100.00", "±", "0.00", "*0.0010"] in [row[:5] for row in rows]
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
