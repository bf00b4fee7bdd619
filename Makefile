PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
CLICKHOUSE := .venv/clickhouse/installed

.PHONY: run demo test test-cluster lint soak bench bench-cluster docs constraints

run: $(INSTALLED)
	$(BIN)/turnscope $(ARGS)

demo: $(INSTALLED)
	$(BIN)/turnscope --demo

test: lint
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --quiet $(ARGS)

# Needs Debian 12, whose ClickHouse package it unpacks into .venv.
test-cluster: $(INSTALLED) $(CLICKHOUSE)
	$(BIN)/pytest tests/cluster --numprocesses=2 --dist=loadfile --quiet $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: $(INSTALLED)
	$(BIN)/python -m tests.care.soak $(ARGS)

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

bench-cluster: $(INSTALLED) $(CLICKHOUSE)
	$(BIN)/python -m benchmarks.shipping

# Writes the pages and pictures that are made from the code.
docs: $(INSTALLED)
	$(BIN)/python -m scripts.write_references
	$(BIN)/python -m scripts.take_screenshots

# Pins the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@

$(CLICKHOUSE): scripts/install_clickhouse.sh | $(INSTALLED)
	scripts/install_clickhouse.sh $(@D)
