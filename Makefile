PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/train
	$(BIN)/mlcc demo

# Two workers of one thread each beat one of two: the tests' models are tiny.
test: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The file marks that the extra of its name is installed.
.venv/train .venv/dev: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -e '.[$(@F)]'
	touch $@
