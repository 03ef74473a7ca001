PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet -c constraints.txt
RESULTS ?= results
PUBLISHED := gsenet-* dilnet-* robust-* over-the-air se-reduction tdia-window penalty-weights beta-pairs

.PHONY: install quickstart test lint test-end-to-end test-faults test-exports test-cluster test-gpu bench tables constraints

install: .venv/.runs

.venv/.runs: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) -e .
	touch $@

.venv/.tests: .venv/.runs
	$(INSTALL) -e '.[dev]'
	touch $@

quickstart: .venv/.runs
	$(BIN)/amcstudy run quickstart-noise quickstart-mimo

# One process more than two cores, since some tests mostly wait.
test: .venv/.tests
	$(BIN)/pytest -q -n 3 --dist loadfile

lint: .venv/.tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-end-to-end: .venv/.tests
	$(BIN)/pytest -q -n 3 --dist loadfile -m "end_to_end and not faults"

test-faults: .venv/.tests
	$(BIN)/pytest -q -n 2 -m faults

test-exports: .venv/.tests
	$(BIN)/pytest -q -n 2 -m exports

# Needs a CUDA card, and fails without one.
test-gpu: .venv/.tests
	$(BIN)/pytest -q -m gpu
	$(BIN)/python -m benchmarks cuda

# The test hosts have no network, so they install from these wheels.
.wheels/.gathered: .venv/.runs
	$(BIN)/pip wheel --quiet -c constraints.txt -w .wheels . setuptools
	rm -rf build .wheels/amcstudy-*
	touch $@

# Needs root, openssh-server, rsync, iproute2, munge and SLURM's daemons.
test-cluster: .venv/.tests .wheels/.gathered
	unshare --net --pid --fork --kill-child --mount-proc $(BIN)/pytest -q -m cluster

bench: .venv/.tests
	$(INSTALL) -e '.[bench]'
	$(BIN)/python -m benchmarks

# The tables behind the manual's results, from the presets that have been run into RESULTS.
tables: .venv/.runs
	for sql in docs/results/*.sql; do \
	  $(BIN)/amcstudy query $(wildcard $(addprefix $(RESULTS)/,$(PUBLISHED))) --format csv \
	    --sql "$$(cat $$sql)" > $${sql%.sql}.csv || exit; \
	done

# Pins what is installed. To upgrade, first install the newer versions into .venv.
constraints:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
