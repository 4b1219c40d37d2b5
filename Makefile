PYTHON ?= python3
BIN := .venv/bin

.PHONY: venv test lint e2e e2e-model

test: venv
	$(BIN)/pytest -q -n auto

lint: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

e2e: e2e-model e2e-editors

venv: .venv/.installed

.venv/.installed: pyproject.toml
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

-include client-vscode/client.mk
