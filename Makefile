PYTHON ?= python3
BIN := .venv/bin
SAMPLES := sample_data/generated/.done

.PHONY: demo samples test lint bench docs pictures check-core check-install check-oldest check-recipes

demo: $(SAMPLES)
	$(BIN)/lime-cli run specs/network.yaml --out results/demo

samples: $(SAMPLES)

# Many tests start the command, which would compile its source each time where Python keeps no bytecode.
test: .venv/.dev
	$(BIN)/python -m compileall -q lime_cli
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Needs LIME_CLI_DATA. For some of the benchmarks: make bench ONLY="speed warm"
bench: .venv/.dev
	$(BIN)/python -m tests.benchmarks $(ONLY)

docs: .venv/.core
	$(BIN)/lime-cli schema > specs/schema.json
	$(BIN)/python -m lime_cli.spec.schema > docs/options.md

pictures: .venv/.dev $(SAMPLES)
	$(BIN)/python -m sample_data.pictures

# These install into fresh environments outside the checkout.
check-core:
	$(PYTHON) -m tests.installing wheel-core

check-install:
	$(PYTHON) -m tests.installing wheel-core wheel-all git-core git-all

check-oldest:
	$(PYTHON) -m tests.installing oldest

# The manual's recipes. It downloads two pretrained models, and needs actionlint on the PATH.
# For another build of PyTorch: make check-recipes TORCH="torch==2.13.0"
TORCH ?= torch
check-recipes: build/recipes/.done
	CHECK_RECIPES=1 build/recipes/bin/python -m pytest -q tests/test_recipes.py

build/recipes/.done: pyproject.toml
	$(PYTHON) -m venv build/recipes
	build/recipes/bin/python -m pip install --quiet $(TORCH)
	build/recipes/bin/python -m pip install --quiet --editable '.[image]' transformers pytest hypothesis
	@touch $@

# The demo needs only the core; tests and benchmarks add every extra and the peers.
.venv/.core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/.dev: .venv/.core
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@

$(SAMPLES): .venv/.core $(wildcard sample_data/*.py)
	$(BIN)/python -m sample_data.build
	@touch $@
