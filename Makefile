PYTHON ?= python3
BIN := .venv/bin
SAMPLES := sample_data/generated/.done

.PHONY: demo samples test lint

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

samples: $(SAMPLES)

demo: $(SAMPLES)
	$(BIN)/lime-cli run specs/network.yaml --out results/demo

test: .venv/.dev
	$(BIN)/pytest -q -n 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.core
	$(BIN)/lime-cli schema > specs/schema.json
	$(BIN)/python -m lime_cli.spec.schema > docs/options.md
