# Every target sets up what it needs in .venv, given Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
NLDA := $(BIN)/nlda
LOWEST := .venv-lowest
TESTS ?= --numprocesses 2 --dist loadfile
CORES ?= $(shell getconf _NPROCESSORS_ONLN)
# The longest first, so that the cores finish together.
LONG := $(foreach name,thyroid xor3d thyroid-8 iris pima-10 pima-5,experiments/thesis/$(name).yaml)
SPECS := $(LONG) $(filter-out $(LONG),$(wildcard experiments/committees/*.yaml experiments/thesis/*.yaml))
RUNS := $(SPECS:%=run/%)

.PHONY: demo test test-lowest lint reproduce-thesis reproduce-quick reproduce benchmark $(RUNS)

demo: .venv/has-base
	$(NLDA) train experiments/examples/thyroid.yaml

test: .venv/has-test
	$(BIN)/pytest $(TESTS)

# The lower bounds in pyproject.toml are true if the tests pass with exactly those versions.
test-lowest: $(LOWEST)/has-test
	$(LOWEST)/bin/pytest $(TESTS)

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reproduce-thesis: .venv/has-base
	@$(MAKE) --no-print-directory -j $(CORES) reproduce OUT=results/thesis

reproduce-quick: .venv/has-base
	@$(MAKE) --no-print-directory -j $(CORES) reproduce OUT=results/quick SET='--set evaluation.repeats=1'

reproduce: $(RUNS)
	$(NLDA) report $(OUT) --published experiments/published.csv --html

# A data set that cannot be had is a gap, which the comparison reports. Any other failure stops make.
$(RUNS): run/%:
	@$(NLDA) $(if $(shell grep '^selection:' $*),select-architecture,train) $* \
		--out $(OUT)/$(basename $(notdir $*)) --jobs 1 $(SET) > /dev/null || \
		{ test $$? -eq 2 && $(BIN)/python experiments/data_is_unavailable.py $*; }

benchmark: .venv/has-benchmark
	$(BIN)/python benchmarks/kernels.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@ .venv/has-base

# pip cannot choose the lowest versions, so it installs uv, which can.
$(LOWEST)/has-test: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet --disable-pip-version-check uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable '.[test]'
	touch $@
