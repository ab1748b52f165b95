# Every target makes the virtual environment that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DEV := $(VENV)/.dev
# Downloads and built fixtures of the slow suites stay outside the checkout.
export GPUWHY_TEST_CACHE ?= $(HOME)/.cache/gpuwhy-tests

.PHONY: run test lint format generate gpu
.DEFAULT_GOAL := test

$(VENV)/.run: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(DEV): $(VENV)/.run
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

run: $(VENV)/.run
	@sh examples/demo.sh $(BIN)/gpuwhy

test: $(DEV)
	$(BIN)/python -m pytest -q -n auto

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: $(DEV)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

generate: $(DEV)
	$(BIN)/python scripts/generate.py

# Needs a real GPU. Run it with a PYTHON that has gpuwhy, pytest and the frameworks installed.
gpu:
	$(PYTHON) -m pytest -q -rsP tests/hardware

include make/*.mk
