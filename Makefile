PYTHON ?= python3
BIN := .venv/bin
SOURCES := $(shell find protocol bridge agents -name '*.py')

.PHONY: run test check test-reference test-docker test-real-carla benchmarks setup

run: setup
	$(BIN)/cosim run $(ARGS)

test: .venv/.developing setup
	$(BIN)/pytest -n 2 $(ARGS)

check: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs COSIM_REFERENCE_DATA.
test-reference: .venv/.developing setup
	$(BIN)/pytest -n 2 -m 'reference and not docker and not real_carla' $(ARGS)

test-docker: .venv/.developing
	$(BIN)/pytest -m docker $(ARGS)

# Needs COSIM_CARLA=HOST[:PORT].
test-real-carla: .venv/.developing
	$(BIN)/pytest -m real_carla $(ARGS)

benchmarks: .venv/.developing setup
	@for script in $(filter-out %/measure.py,$(wildcard benchmarks/*.py)); do \
		echo "== $$script"; $(BIN)/python $$script || exit; \
	done

setup: .venv/.compiled

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable .
	touch $@

.venv/.developing: .venv/.installed tests/system-packages.sh
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	sh tests/system-packages.sh
	touch $@

# The first use of each filter compiles it. Doing that here keeps it out of runs and their timings.
.venv/.compiled: .venv/.installed $(SOURCES)
	@echo "Compiling the filters, once. This takes about a minute."
	$(BIN)/python -m cosim.warm_up
	touch $@
