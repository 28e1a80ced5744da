"""The manual names only flags and files that exist."""

import argparse
import re
from pathlib import Path

import click
import pytest
from fairseq import options
from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.registry import REGISTRIES
from fairseq.tasks import TASK_REGISTRY

import mmt_plugin.models  # noqa: F401
from mmt_plugin.cli import main
from tests.toy import ARCHITECTURES, TRANSFORMERS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*")
# Those of sacrebleu, tensorboard and two forks of fairseq.
OF_OTHER_PROGRAMS = {"--paired-ar", "--paired-bs", "--logdir", "--image-feat-path", "--visual"}

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def click_commands(command, name):
    context = click.Context(command, help_option_names=["--help"])
    yield (
        name,
        {flag for option in command.get_params(context) for flag in (*option.opts, *option.secondary_opts)},
    )
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from click_commands(command.get_command(context, child), f"{name} {child}")


@pytest.fixture(scope="module")
def programs():
    """Each program's flags, by the words that start it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "scripts")
        patch.setattr("sys.argv", ["fairseq"])
        import benchmark

        parsers = {
            "fairseq-preprocess": options.get_preprocessing_parser(),
            "fairseq-train": options.get_training_parser(),
            "fairseq-generate": options.get_generation_parser(),
            "fairseq-interactive": options.get_interactive_generation_parser(),
        }
    for name in ("fairseq-train", "fairseq-generate", "fairseq-interactive"):
        TASK_REGISTRY["multimodal_translation"].add_args(parsers[name])
    chosen = {
        "criterion": "multimodal_cross_entropy",
        "optimizer": "fused_adamw",
        "lr_scheduler": "reduce_lr_on_plateau",
    }
    ARCH_MODEL_REGISTRY["lstm"].add_args(parsers["fairseq-train"])
    for part in (
        *map(ARCH_MODEL_REGISTRY.get, ARCHITECTURES),
        *(REGISTRIES[k]["registry"][v] for k, v in chosen.items()),
    ):
        part.add_args(parsers["fairseq-train"])
    for arch in (*TRANSFORMERS, "transformer"):  # these share flags, so each gets its own parser
        ARCH_MODEL_REGISTRY[arch].add_args(own := argparse.ArgumentParser())
        parsers["fairseq-train"]._option_string_actions.update(own._option_string_actions)
    return {
        **{name: set(parser._option_string_actions) for name, parser in parsers.items()},
        **dict(click_commands(main, "mmt")),
        **dict(click_commands(benchmark.main, "benchmark.py")),
        "setup.sh": set(FLAG.findall((ROOT / "scripts/setup.sh").read_text().partition("set -e")[0])),
    }


@every_page
def test_every_flag_exists(programs, page):
    assert set(FLAG.findall(page.read_text())) - OF_OTHER_PROGRAMS.union(*programs.values()) == set()


@every_page
def test_every_command_line_uses_its_own_programs_flags(programs, page):
    names = "|".join(map(re.escape, sorted(programs, key=len, reverse=True)))
    text = page.read_text().replace("\\\n", " ")
    for name, rest in re.findall(rf"\b({names}) ([^`|#\n]*)", text):
        assert set(FLAG.findall(re.sub(r"""'[^']*'|"[^"]*\"""", "", rest))) <= programs[name], (
            f"{name} {rest}"
        )


@every_page
def test_every_link_leads_somewhere(page):
    for path, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^):]+)\)", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_every_command_has_help_with_an_example(programs, mmt):
    commands = [name for name in programs if name.startswith("mmt ")]
    for name in commands:
        if not any(other.startswith(f"{name} ") for other in commands):
            assert name in mmt(*name.split()[1:], "--help").stdout.partition("Example")[2]
