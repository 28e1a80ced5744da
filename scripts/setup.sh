#!/usr/bin/env bash
# Usage: scripts/setup.sh [--python 3.10|3.11|3.12]
#        scripts/setup.sh --find 3.10|3.11|3.12|uv
#
# Make .venv (with --python, .venv-pyVERSION) with the versions in constraints.txt, and print its path.
# It does nothing if that is done, or if MMT_VENV names an environment of your own that has the package.
# --find prints the path of a usable Python of that version, or of uv, and exits with 1 if there is none.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd -P)
supported=(3.12 3.11 3.10) # best first: only 3.12 has a wheel of fairseq
apt_line="on Debian or Ubuntu: apt-get install"

fail() {
  echo "Error: $*" >&2
  exit 2
}

usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
}

# usable PYTHON VERSION: it runs, which a pyenv shim may not, and has the headers that fastText's build needs.
usable() {
  "$1" -c '
import os, sys, sysconfig
headers = os.path.join(sysconfig.get_path("include"), "Python.h")
sys.exit("%d.%d" % sys.version_info[:2] != sys.argv[1] or not os.path.exists(headers))' "$2" 2> /dev/null
}

find_python() {
  local version python
  for version in "$@"; do
    for python in "python$version" python3 "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version".*/bin/python3 \
      "${UV_PYTHON_INSTALL_DIR:-$HOME/.local/share/uv/python}/cpython-$version".*/bin/python3; do
      if usable "$python" "$version"; then
        "$python" -c 'import sys; print(sys.executable)'
        return
      fi
    done
  done
  return 1
}

# uv installs official fairseq, whose requirements pip 24.1 and later reject, and it can fetch a Python.
find_uv() {
  local own=$root/.venv-uv python
  command -v uv && return
  if [[ ! -f $own/ready ]]; then
    echo "Installing uv into $own" >&2
    for python in "$@" python3; do
      rm -rf "$own"
      if "$python" -m pip install --quiet --target "$own" uv ||
        { "$python" -m venv "$own" && "$own/bin/python" -m pip install --quiet uv; }; then
        touch "$own/ready"
        break
      fi >&2
    done
  fi
  [[ -f $own/ready ]] && echo "$own/bin/uv"
}

# uv reads none of pip's settings, so a machine that only reaches a mirror would fail.
follow_pip_index() {
  local index
  [[ -z ${UV_DEFAULT_INDEX:-}${UV_INDEX_URL:-} ]] || return 0
  index=${PIP_INDEX_URL:-$(python3 -m pip config get global.index-url 2> /dev/null || true)}
  if [[ -n $index ]]; then export UV_DEFAULT_INDEX=$index; fi
}

if [[ $* == "--find uv" ]]; then
  python=$(find_python "${supported[@]}" || true)
  find_uv ${python:+"$python"}
  exit
fi

case ${1:-} in
  "") versions=("${supported[@]}") venv=$root/.venv ;;
  -h | --help) usage && exit ;;
  --python | --find)
    [[ " ${supported[*]} " == *" ${2:-none} "* ]] || fail "$1 takes one of these versions: ${supported[*]}."
    if [[ $1 == --find ]]; then
      find_python "$2"
      exit
    fi
    versions=("$2") venv=$root/.venv-py$2
    ;;
  *) usage >&2 && exit 2 ;;
esac

if [[ -n ${MMT_VENV:-} && $# -eq 0 ]]; then
  [[ -x $MMT_VENV/bin/mmt ]] ||
    fail "MMT_VENV is $MMT_VENV, which has no bin/mmt. Install the package there (pip install -e '$root[dev]'), or unset it."
  cd "$MMT_VENV" && pwd
  exit
fi

# An environment holds absolute paths, so one that was moved or copied with the checkout is of no use.
marker=$venv/setup.done
wanted="$root ${UV_EXCLUDE:-} $(cat "$root"/{setup.py,constraints.txt,scripts/setup.sh} | cksum)"
if [[ -f $marker && $(< "$marker") == "$wanted" && -x $venv/bin/python ]]; then
  echo "$venv"
  exit
fi
[[ ! -e $venv || -f $venv/pyvenv.cfg || -z $(ls -A "$venv") ]] || fail "$venv is not a Python environment. Move it away."

compiler=${CXX:-c++}
command -v "${compiler%% *}" > /dev/null ||
  fail "fastText is built from source, and there is no C++ compiler. Install one" \
    "($apt_line build-essential; on Fedora: dnf install gcc-c++; on macOS: xcode-select --install)."

no_python="there is no Python ${versions[*]} with its C headers"
get_python="Install one ($apt_line python3 python3-dev python3-venv, if that python3 is such a version), or install uv"
get_python+=" (https://docs.astral.sh/uv/) and run: uv python install ${versions[0]}"
python=$(find_python "${versions[@]}" || true)
if ! uv=$(find_uv ${python:+"$python"}); then
  [[ -n $python ]] || fail "$no_python, and no pip to get uv with. $get_python"
  fail "uv could not be installed. Check the network, and that Python has pip or venv ($apt_line python3-venv)," \
    "or install uv yourself (https://docs.astral.sh/uv/)."
fi
if [[ -z $python ]]; then
  "$uv" python install "${versions[0]}" >&2 || fail "$no_python, and uv could not fetch one. $get_python"
  python=$("$uv" python find --managed-python --no-project "${versions[0]}")
fi

keep=false
for version in "${versions[@]}"; do
  if usable "$venv/bin/python" "$version" && grep -qsF "$venv" "$venv/bin/activate"; then keep=true; fi
done
rm -f "$marker"
$keep || "$uv" venv --quiet --clear --python "$python" "$venv" >&2

echo "Installing into $venv. The first time, this downloads several GB and takes some minutes." >&2
follow_pip_index
cd "$root"
# Debugging symbols take much of fastText's build time.
export CPPFLAGS="-g0 ${CPPFLAGS:-}"
install=("$uv" pip install --python "$venv/bin/python" --constraint constraints.txt)
# pycocoevalcap is there for its METEOR jar, which the tests use.
{ "${install[@]}" --editable '.[dev]' && "${install[@]}" --no-deps pycocoevalcap; } >&2 ||
  fail "the packages could not be installed. Fix the cause above and run this again."

# For `--user-dir mmt_plugin`, fairseq wants a folder of that name beside its own, and imports what is listed in models/.
# This one has no __init__.py, so Python passes over it for the checkout, which the .pth file puts on its path.
# A link would let a later `pip install` or `pip uninstall` write into the checkout.
for packages in "$venv"/lib/python*/site-packages; do
  mkdir -p "$packages/mmt_plugin/models"
  touch "$packages/mmt_plugin/models/nmt_gru.py"
  echo "$root" > "$packages/mmt_plugin_checkout.pth"
done

# Where Python is told not to write bytecode, each start of fairseq would compile torch anew. Importing what we use
# compiles that alone, a small part of what is installed.
slow="fairseq_cli.train, torch._dynamo, torchvision, matplotlib.pyplot, gensim, numba, scipy.stats, sacremoses"
messages=$(PYTHONDONTWRITEBYTECODE='' "$venv/bin/python" -c "import $slow" 2>&1) ||
  fail "the packages are installed, but can't be imported:"$'\n'"$messages"
echo "$wanted" > "$marker"
echo "$venv"
