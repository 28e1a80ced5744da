#!/usr/bin/env bash
# Usage: scripts/test.sh [PYTEST ARGUMENT...]
#
# Run the linter, the checks of format, imports and types, and the tests, in .venv or in $MMT_VENV.
# Paths are taken from the checkout's top folder.
set -euo pipefail

venv=$(bash "$(dirname "$0")/setup.sh")
export PATH=$venv/bin:$PATH
if [[ -n ${MMT_VENV:-} ]]; then MMT_VENV=$venv; fi
cd "$(dirname "$0")/.."

# The tests start many programs, and each would compile what it imports anew.
unset PYTHONDONTWRITEBYTECODE

ruff check
ruff format --check
lint-imports --no-logo

# mypy takes a while, so it runs beside the tests.
types=$(mktemp)
trap 'rm -f "$types"' EXIT
mypy > "$types" 2>&1 &
status=0
pytest -n 2 "$@" || status=$?
wait $! || status=$?
cat "$types"
exit $status
