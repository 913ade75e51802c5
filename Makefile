PYTHON ?= python3
BIN := .venv/bin
OLDEST ?= .venv-oldest
# Two workers of one thread each beat one of two: the tests' models are tiny.
PYTEST_FLAGS ?= -n 2 --dist loadfile

# These need no browser, and no torch but in the tests that are marked as slow.
FAST_TESTS := $(addprefix tests/,api data metrics posthoc recorded sampling sparse test_flags.py)

.PHONY: demo test test-fast test-oldest lint docs

demo: .venv/train
	$(BIN)/mlcc demo

test: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/pytest $(PYTEST_FLAGS)

test-fast: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -m 'not slow' $(FAST_TESTS) $(PYTEST_FLAGS)

test-oldest: $(OLDEST)/bounds.txt
	OMP_NUM_THREADS=1 $(OLDEST)/bin/pytest -m 'not onnx' $(PYTEST_FLAGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The site goes to build/site. A broken link fails the build.
docs: .venv/docs
	mkdir -p build
	$(BIN)/typer mlcc.cli utils docs --name mlcc --output build/commands.md
	$(BIN)/zensical build --clean --strict

# The file marks that the extra of its name is installed.
.venv/train .venv/docs .venv/dev: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -e '.[$(@F)]'
	touch $@

# Each lower bound becomes a pin. The old versions have no wheels for Pythons after 3.11.
$(OLDEST)/bounds.txt: pyproject.toml
	test -x $(OLDEST)/bin/python || $(PYTHON) -m venv $(OLDEST)
	grep -v '^export' $< | grep -oE '[a-z][a-z0-9-]*>=[0-9.]+' | sed 's/>=/==/' > $@.new
	$(OLDEST)/bin/python -m pip install --constraint $@.new -e '.[test]'
	mv $@.new $@
