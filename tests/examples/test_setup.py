"""scripts/setup.sh on a made-up machine, whose PATH holds the basic tools and stand-ins for the rest."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent

# Asked whether it is usable, it agrees if the version is its own.
PYTHON = """\
#!/bin/sh
case "$#:$1" in
  3:-c) [ "$3" = {version} ] ;;
  2:-c) echo "$0" ;;
  *) exit 1 ;;
esac
"""
UV = """\
#!/bin/bash
echo "$*" >> "$HOME/calls"
case "$1 $2" in
  "venv "*) mkdir -p "$6"/{bin,lib/python3/site-packages} && cd "$6" &&
    cp "$5" bin/python && pwd > bin/activate && touch pyvenv.cfg ;;
  "python install") [ -x "$HOME/fetched/python" ] ;;
  "python find") echo "$HOME/fetched/python" ;;
  "pip install") [ ! -e "$HOME/offline" ] ;;
esac
"""


class Machine:
    def __init__(self, home):
        self.home, self.checkout = home, home / "check out"
        for name in ("setup.py", "constraints.txt", "scripts/setup.sh"):
            self.add(f"check out/{name}", (ROOT / name).read_text())
        self.add("bin/c++", "")
        self.add("bin/uv", UV)
        for tool in ("bash", "cat", "cksum", "cp", "dirname", "grep", "ls", "mkdir", "rm", "sed", "touch"):
            (home / "bin" / tool).symlink_to(shutil.which(tool))

    def add(self, name, text):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)

    def add_python(self, name, version):
        self.add(name, PYTHON.format(version=version))

    def setup(self, *arguments, status=0, **environment):
        """The result, with uv's command lines in `calls`."""
        self.add("calls", "")
        result = subprocess.run(
            [self.checkout / "scripts/setup.sh", *arguments],
            env={"HOME": str(self.home), "PATH": str(self.home / "bin"), **environment},
            capture_output=True,
            text=True,
        )
        assert result.returncode == status, result.stderr
        result.calls = (self.home / "calls").read_text().splitlines()
        return result


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path.resolve())


def verbs(result):
    return [call.split()[0] for call in result.calls]


def test_the_best_python_is_found_behind_a_failing_shim(machine):
    machine.add("bin/python3.12", "#!/bin/sh\nexit 127\n")
    machine.add_python("bin/python3", "3.11")
    machine.add_python(".pyenv/versions/3.12.1/bin/python3", "3.12")
    result = machine.setup()
    assert ".pyenv/versions/3.12.1/bin/python3" in result.calls[0]
    assert result.stdout == f"{machine.checkout}/.venv\n"

    assert "bin/python3 " in machine.setup("--python", "3.11").calls[0]
    assert (machine.checkout / ".venv-py3.11").is_dir()
    assert machine.setup("--find", "3.10", status=1).stdout == ""
    assert machine.setup("--find", "uv").stdout == f"{machine.home}/bin/uv\n"


def test_it_installs_once_and_again_after_a_change_or_a_failure(machine):
    machine.add_python("bin/python3", "3.12")
    assert verbs(machine.setup()) == ["venv", "pip", "pip"]
    assert verbs(machine.setup()) == []

    machine.add("check out/constraints.txt", "torch==9\n")
    machine.add("offline", "")
    assert "could not be installed" in machine.setup(status=2).stderr
    (machine.home / "offline").unlink()
    assert verbs(machine.setup()) == ["pip", "pip"]

    machine.checkout = machine.checkout.rename(machine.home / "moved")
    assert verbs(machine.setup()) == ["venv", "pip", "pip"]


def test_fairseq_finds_the_plugin_by_its_name_from_any_folder(machine):
    machine.add_python("bin/python3", "3.12")
    machine.setup()
    (machine.checkout / "mmt_plugin").symlink_to(ROOT / "mmt_plugin")
    packages = machine.checkout / ".venv/lib/python3/site-packages"
    (packages / "fairseq").mkdir()
    code = f"""if True:
        import argparse, fairseq.utils, site, sys
        site.addsitedir({str(packages)!r})
        fairseq.utils.__file__ = {str(packages / "fairseq/utils.py")!r}
        fairseq.utils.import_user_module(argparse.Namespace(user_dir="mmt_plugin"))
        print("vagnet_gru" in fairseq.models.ARCH_MODEL_REGISTRY, *sys.modules["mmt_plugin"].__path__)
    """
    printed = subprocess.check_output([sys.executable, "-I", "-c", code], cwd=machine.home, text=True)
    registered, package = printed.splitlines()[-1].split(" ", 1)
    assert registered == "True" and Path(package, "__init__.py").is_file()


def test_uv_fetches_a_python_if_none_is_supported(machine):
    machine.add_python("bin/python3", "3.9")
    assert "there is no Python 3.12 3.11 3.10" in machine.setup(status=2).stderr
    machine.add_python("fetched/python", "3.12")
    assert verbs(machine.setup()) == ["python", "python", "venv", "pip", "pip"]


@pytest.mark.parametrize(("missing", "fix"), [("c++", "build-essential"), ("uv", "python3-dev python3-venv")])
def test_it_says_what_to_install(machine, missing, fix):
    (machine.home / "bin" / missing).unlink()
    assert fix in machine.setup(status=2).stderr.splitlines()[-1]


def test_what_the_user_made_is_left_alone(machine):
    machine.add("mine/bin/mmt", "")
    result = machine.setup(MMT_VENV=str(machine.home / "mine"))
    assert (result.stdout, result.calls) == (f"{machine.home}/mine\n", [])
    assert "has no bin/mmt" in machine.setup(MMT_VENV=str(machine.home), status=2).stderr

    machine.add("check out/.venv/notes.txt", "")
    assert "not a Python environment" in machine.setup(status=2).stderr


def test_every_requirement_is_pinned():
    def name(requirement):
        return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")

    lists = re.search(r"install_requires=.*?\n    }", (ROOT / "setup.py").read_text(), re.DOTALL)[0]
    required = {name(line) for line in re.findall(r"^ +[\"'](\w[^:\n]*)[\"'],", lists, re.MULTILINE)}
    pinned = {name(line) for line in (ROOT / "constraints.txt").read_text().splitlines() if "==" in line}
    assert {"torch", "fairseq-fixed", "pytest"} <= required <= pinned
