"""A program that follows the manual of a release keeps working."""

import ast
import inspect
import pkgutil
from pathlib import Path

import click
import pytest
import yaml

import mmt_plugin
from mmt_plugin.cli import main
from mmt_plugin.inference.translator import Translator
from tests.forked import run

DOCUMENTED = yaml.safe_load(Path(__file__).with_name("documented.yaml").read_text())


@pytest.mark.parametrize("name", DOCUMENTED["flags"])
def test_a_command_has_its_flags(name):
    command = main
    for word in name.split()[1:]:
        command = command.get_command(click.Context(command), word)
    flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    assert set(DOCUMENTED["flags"][name].split()) - flags == set()


@pytest.mark.parametrize("program", DOCUMENTED["fairseq"])
def test_fairseqs_programs_take_our_flags(released, program):
    only_parse = f"import fairseq_cli.{program} as cli; cli.main = lambda cfg: print(cfg.task)"
    flags = DOCUMENTED["fairseq"][program].split() + ["--path", "export.pt"] * (program != "train")
    result = run(program, "data-bin", *flags, prelude=only_parse, cwd=Path.cwd())
    assert "multimodal_translation" in result.stdout.splitlines()[-1]


@pytest.mark.parametrize("use", DOCUMENTED["python"], ids=lambda use: use.partition("(")[0])
def test_a_python_name_takes_its_arguments(use):
    found = pkgutil.resolve_name(f"mmt_plugin.{use.partition('(')[0]}")
    assert callable(found)
    if isinstance(call := ast.parse(use, mode="eval").body, ast.Call):
        signature = inspect.signature(Translator if found is mmt_plugin.load else found)
        signature.bind(*call.args, **{keyword.arg: None for keyword in call.keywords})


def test_results_have_the_attributes_that_the_examples_read(released):
    from mmt_plugin.embeddings.inspection import inspect_vectors
    from mmt_plugin.embeddings.prepare import PrepareSettings, prepare_vectors
    from mmt_plugin.evaluation.score_files import score_files
    from mmt_plugin.inference.probe import probe

    report = prepare_vectors("de.vec", "data-bin/dict.de.txt", "lc.vec", PrepareSettings(debias="none"))
    assert report.coverage.words_found == 10 and inspect_vectors("lc.vec").hubness == 0

    model = mmt_plugin.load("nmt_gru/checkpoint_last.pt")
    text = model.translate("A dog", image="picture.png", beam=5, replace_unknown=True, plot="attention.png")
    (translation,) = model.translate_all(["A dog"], ["picture.png"], attention=True)
    assert text.startswith("hund") and translation.text.startswith("hund") and translation.score < 0
    assert translation.attention.source.shape == (3, 3)
    assert probe("data-bin", "export.pt").uses_picture

    Path("nmt.txt").write_text("\n".join(released["nmt_gru"]["beam 1"]["translations"]) + "\n")
    Path("copy.txt").write_text(Path("test.de").read_text())
    result = score_files(["nmt.txt", "copy.txt"], "test.de", language="de", meteor=False)
    assert result.systems[1].scores["chrf"].value == pytest.approx(100)
    assert result.systems[1].estimates["chrf"].p_value < 0.05 and result.signatures
