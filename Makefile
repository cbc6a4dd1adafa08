# Every target sets up what it needs in .venv. Only Python 3.11 or later and make must be there.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install -q --disable-pip-version-check -c requirements.lock

.PHONY: install run ui test test-long test-ui test-spark test-package lint docs reference bench lock biolink

install: | $(BIN)/python  ## Install at once all that the other targets need
	$(INSTALL) -e '.[dev,s3,spark,docs]'
	@touch $(addprefix $(VENV)/.with-,base dev spark docs)

run: $(VENV)/.with-base  ## Build the example project
	$(BIN)/kgmerge build data

ui: $(VENV)/.with-base  ## Open the example project in the Dagster UI
	$(BIN)/kgmerge ui data

test: $(VENV)/.with-dev  ## Run the tests
	$(BIN)/pytest -n auto --dist worksteal

test-long: $(VENV)/.with-dev  ## Also run the slow cases, and long random histories with fresh seeds; HISTORIES=200 tries more
	KGMERGE_ALL_CASES=1 KGMERGE_HISTORIES=$(or $(HISTORIES),50) $(BIN)/pytest -n auto

test-ui: $(VENV)/.with-dev  ## Drive the UI in Chromium, which must be on PATH
	$(BIN)/pytest -m browser

test-spark: $(VENV)/.with-dev $(VENV)/.with-spark  ## Compare Spark with DuckDB; needs Java 17 or later
	$(BIN)/pytest -m spark -n 2 --dist worksteal

test-package: $(VENV)/.with-dev  ## Install the wheel and the git URL outside the checkout
	$(BIN)/pytest -m package

lint: $(VENV)/.with-dev $(VENV)/.with-spark  ## Run ruff, import-linter and mypy
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

docs: $(VENV)/.with-docs  ## Build the manual into build/site/; `.venv/bin/mkdocs serve` shows it, with search
	$(BIN)/mkdocs build

reference: $(VENV)/.with-base  ## Rewrite docs/reference/ from the settings and commands
	$(BIN)/python docs/generate.py

bench: $(VENV)/.with-dev  ## Time kgmerge beside koza and cat-merge; choose jobs with ARGS="cold tiny --runs 1"
	$(BIN)/python tests/benchmark/run.py $(ARGS)

lock: | $(BIN)/python  ## Pin what pyproject.toml needs in requirements.lock; ARGS=--upgrade moves every pin
	$(BIN)/pip install -q --disable-pip-version-check uv
	$(BIN)/uv pip compile -q pyproject.toml --all-extras --universal --python-version 3.11 --no-annotate \
		--custom-compile-command "make lock" -o requirements.lock $(ARGS)

biolink: $(VENV)/.with-base  ## Regenerate the Biolink digest from the newest biolink-model
	$(BIN)/pip install -q --upgrade --no-deps biolink-model
	$(BIN)/python -m kgmerge_assets.biolink.regenerate

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "kgmerge needs Python 3.11 or later. Set PYTHON.")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.with-base: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) -e .
	@touch $@

$(VENV)/.with-dev: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) -e '.[dev,s3]'
	@touch $@ $(VENV)/.with-base

$(VENV)/.with-docs: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) -e '.[docs]'
	@touch $@

$(VENV)/.with-spark: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) -e '.[spark]'
	@touch $@
