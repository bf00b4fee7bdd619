PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
CLICKHOUSE := .venv/clickhouse/installed
CHROMIUM := .venv/browser/installed
EVALS := .venv/evals/installed
# Tests wait for a quarter of their time, so three processes keep two cores busy.
PYTEST := $(BIN)/pytest --numprocesses=3 --dist=worksteal --quiet

# Compiling every installed module takes a minute, so only those in use are compiled, as they are imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run demo test pytest test-slow test-cluster test-browser test-exporter lint soak bench bench-cluster docs constraints

run: $(INSTALLED)
	$(BIN)/turnscope $(ARGS)

demo: $(INSTALLED)
	$(BIN)/turnscope --demo

test: lint pytest

pytest: $(INSTALLED)
	$(PYTEST) -m 'not slow' $(ARGS)

test-slow: $(INSTALLED) $(EVALS)
	$(PYTEST) -m slow $(ARGS)

# Needs Debian 12, whose ClickHouse package it unpacks into .venv.
test-cluster: $(INSTALLED) $(CLICKHOUSE)
	$(BIN)/pytest tests/collector/clickhouse/cluster --numprocesses=2 --dist=worksteal --quiet $(ARGS)

# Needs Chromium on the PATH, or else Debian, whose package it unpacks into .venv.
test-browser: $(INSTALLED) $(CHROMIUM)
	$(BIN)/pytest tests/browser --quiet $(ARGS)

test-exporter: $(INSTALLED)
	$(BIN)/python -m scripts.check_exporter_install

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: $(INSTALLED)
	$(BIN)/python -m tests.collector.store.soak $(ARGS)

bench: $(INSTALLED) $(CHROMIUM)
	$(BIN)/python -m benchmarks $(ARGS)

bench-cluster: $(INSTALLED) $(CLICKHOUSE)
	$(BIN)/python -m benchmarks.shipping

# Writes the pages and pictures that are made from the code.
docs: $(INSTALLED) $(CHROMIUM)
	$(BIN)/python -m scripts.write_references
	$(BIN)/python -m scripts.take_screenshots
	$(BIN)/python -m scripts.take_page_screenshot

# Pins the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@

$(CLICKHOUSE): scripts/install_clickhouse.sh | $(BIN)/pip
	scripts/install_clickhouse.sh $(@D)

$(CHROMIUM): scripts/install_browser.sh | $(INSTALLED)
	scripts/install_browser.sh $(@D)

# Logfire needs an older OpenTelemetry than the one that is pinned, so it has an environment of its own.
$(EVALS): | $(BIN)/pip
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile --disable-pip-version-check logfire==6.2.0 pydantic-evals==2.82.0 msgspec
	touch $@
