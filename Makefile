PYTHON ?= python3
PEER_PYTHON ?= python3.14
BIN := .venv/bin
PEER_VENV := .venv/python3.14
CHECK_VERSION := -c 'import sys; sys.exit(sys.version_info < (3, 15))'

.PHONY: demo test bench FORCE

demo: .venv/plot.installed
	$(BIN)/markova hmm fit examples/simulated_regimes.csv --states 1-4 -o .venv/demo.json
	$(BIN)/markova hmm decode .venv/demo.json examples/simulated_regimes.csv --segments

test: .venv/test.installed $(PEER_VENV)/openfst.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses auto

bench: .venv/bench.installed $(PEER_VENV)/openfst.stamp $(PEER_VENV)/intelex.stamp
	$(BIN)/pip install --quiet --no-deps --group dynamax
	$(BIN)/python -m benchmarks $(SECTIONS)

.venv/%.installed: pyproject.toml .venv/pyvenv.cfg
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@

# Checked on every run, and recreated only if it is missing, broken or of an older Python.
.venv/pyvenv.cfg: FORCE
	@if ! $(BIN)/python $(CHECK_VERSION) 2>/dev/null; then \
		$(PYTHON) $(CHECK_VERSION) || { \
			echo "PYTHON=$(PYTHON): expected Python 3.15 or later; try make PYTHON=python3.15" >&2; exit 1; }; \
		echo "Creating .venv with $$($(PYTHON) --version)"; \
		$(PYTHON) -m venv --clear .venv; \
	fi

# Peers that have wheels only for Python 3.14. A missing one is skipped, but with CI=true the OpenFst tests fail.
$(PEER_VENV)/%.stamp: pyproject.toml .venv/pyvenv.cfg
	@{ test -x $(PEER_VENV)/bin/pip || $(PEER_PYTHON) -m venv $(PEER_VENV); } \
		&& $(PEER_VENV)/bin/pip install --quiet --only-binary :all: --group $* \
		&& touch $@ \
		|| echo "Cannot install the $* group with PEER_PYTHON=$(PEER_PYTHON); continuing without it" >&2
