PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint install pin

demo: install
	$(BIN)/warpwatch demo

test: install
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# Rewrites the pins from what is installed.
pin:
	$(BIN)/pip freeze --exclude-editable > constraints.txt
