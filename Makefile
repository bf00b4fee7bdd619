PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: run demo test lint soak bench docs constraints

run: $(INSTALLED)
	$(BIN)/turnscope $(ARGS)

demo: $(INSTALLED)
	$(BIN)/turnscope --demo

test: lint
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --quiet $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: $(INSTALLED)
	$(BIN)/python -m tests.care.soak $(ARGS)

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

# Writes the pages and pictures that are made from the code.
docs: $(INSTALLED)
	$(BIN)/python scripts/write_references.py
	$(BIN)/python scripts/take_screenshots.py

# Pins the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@
