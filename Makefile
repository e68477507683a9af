BIN := .venv/bin
READY := .venv/.installed
NOTEBOOKS := $(wildcard notebooks/*.ipynb)
# The first of these that is Python 3.12 or later makes .venv. `make PYTHON=/path/to/python` picks another.
PYTHON ?= python3.12 python3.13 python3 python python3.14 \
	$(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/3.1[2-9]*/bin/python) \
	$$(uv python find '>=3.12' 2>/dev/null)
# Jupyter starts whichever `python` is first on the path, and keeps no pictures if MPLBACKEND is set.
EXECUTE := env -u MPLBACKEND PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter execute --timeout=1200

.PHONY: demo test test-slow lint figures tutorial notebooks check-notebooks benchmarks calibration validation

demo: $(READY)
	$(BIN)/tfgp demo data/simulated_pulse.csv

test: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow" -rs

test-slow: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile -m slow -rs

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy tfgp

figures: $(READY)
	$(BIN)/python reports/paper_figures.py

tutorial: $(READY)
	$(BIN)/python docs/pictures.py

notebooks: $(READY)
	$(EXECUTE) --inplace $(NOTEBOOKS)

check-notebooks: $(READY)
	$(EXECUTE) $(NOTEBOOKS)

benchmarks: $(READY)
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/regulons.py

calibration: $(READY)
	$(BIN)/python benchmarks/calibration.py
	$(BIN)/python benchmarks/realistic.py

validation: $(READY)
	$(BIN)/python reports/validation.py

$(READY): pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable ".[dev]"
	@touch $@

$(BIN)/pip:
	@for python in $(PYTHON); do \
		if "$$python" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 12))' 2>/dev/null; then \
			echo "Setting up .venv with $$python; this takes a few minutes."; exec "$$python" -m venv .venv; \
		fi; \
	done; \
	echo "tfgp needs Python 3.12 or later, with venv: get it from python.org or with 'uv python install 3.12', then run make again." >&2; \
	exit 1
