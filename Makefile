PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

STORAGE_TESTS := tests/test_api.py tests/store tests/fleet tests/service/read/test_ranks.py
STORAGE_TESTS += $(patsubst %,tests/service/test_%.py,boards corrections group_commit jobs memos publish)

.PHONY: demo test test-slow test-servers test-wheel lint bench

demo: $(VENV)/.installed
	$(BIN)/kledger demo

test: $(VENV)/.installed
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadgroup -m 'not slow' $(ARGS)

# Compilers, resource limits, fully timed jobs and whole flows. Each test takes several seconds.
test-slow: $(VENV)/.installed
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadgroup -m slow $(ARGS)

# The storage tests again, on PostgreSQL and S3 servers that they start themselves. Those
# that run on both a folder and a URL ask the same of the store, so once is enough.
test-servers: $(VENV)/.installed
	$(BIN)/pytest -q -n 2 --servers $(STORAGE_TESTS) -k 'not url'

# The built wheel, in a new environment outside the checkout. Downloads its dependencies.
test-wheel: $(VENV)/.installed
	.ci/wheel $(BIN)/python

bench: $(VENV)/.installed
	$(BIN)/python -m tests.benchmarks.service $(ARGS)

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile --editable '.[attestor,dev,postgres,s3]'
	touch $@
