#!/usr/bin/env bash
# Make .venv and install the project into it, unless that is done already.
set -euo pipefail
cd "$(dirname "$0")/.."
if ! cmp -s pyproject.toml .venv/installed.toml; then
  "${PYTHON:-python3}" -m venv .venv
  .venv/bin/python -m pip install --editable ".[dev]"
  cp pyproject.toml .venv/installed.toml
fi
