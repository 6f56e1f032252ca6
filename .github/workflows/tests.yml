name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  newest-dependencies:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: python scripts/demo.py
      # `all` leaves hmmlearn out, for it has to be compiled.
      - run: python scripts/environment.py hmm
      - run: python scripts/test.py

  lowest-dependencies:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: pip install uv
      - run: uv venv
      - run: uv pip install --resolution lowest-direct --editable ".[all,test]"
      - run: .venv/bin/python -m pytest --numprocesses=auto
