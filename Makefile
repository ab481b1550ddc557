PYTHON ?= python3
BIN := .venv/bin

# Many tests start Python, which would compile each changed module again if it kept no bytecode.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint install pin

demo: install
	$(BIN)/warpwatch demo

# These start servers, compilers or other programs, or play a feature's longer stories.
SLOW := $(addprefix tests/,benchmarks cli demo deploy lab polling queue slack stories upgrades) \
	$(addprefix tests/service/,checks commands config explain issues maintenance)
PYTEST := $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

test: install
	$(PYTEST) $(addprefix --ignore=,$(SLOW))

test-slow: install
	$(PYTEST) $(SLOW)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q bot
	touch $@

# Rewrites the pins from what is installed. The newest cryptography and RE2 have no wheel for some
# Macs, so there pip takes the newest release that has one.
pin:
	echo --prefer-binary > constraints.txt
	$(BIN)/pip freeze --exclude-editable \
		| sed -E 's/^(cryptography|google-re2)==.*/&; sys_platform != "darwin"/' >> constraints.txt
