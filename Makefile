# Each target sets up what it needs. VENV=DIR and PYTHON=PROGRAM choose where, and with which Python.
PYTHON ?= python3
VENV ?= .venv
# Many tests wait on a child process, so there are more workers than a small machine has cores.
PYTEST_FLAGS ?= -n 4 --dist loadfile
WERROR ?= OFF
unexport PYTHONDONTWRITEBYTECODE

BIN := $(VENV)/bin
RUNNABLE := $(VENV)/.runnable
INSTALLED := $(VENV)/.installed
# Folders are listed too: deleting a source changes only its folder's time.
BUILD_INPUTS := pyproject.toml CMakeLists.txt $(shell find launcher recorder -name __pycache__ -prune -o -print 2>/dev/null)

.PHONY: help demo test test-all test-install wheels test-wheels lint docs

help:
	@echo "make demo          crash an example under the recorder, or explain a recording of it"
	@echo "make test          run the tests, but for a few costly ones"
	@echo "make test-all      run those and the installs too, as before a release"
	@echo "make test-install  install the package in each supported way, outside this folder"
	@echo "make wheels        build manylinux wheels for x86-64 and AArch64 into dist/"
	@echo "make test-wheels   run a job with this machine's wheel on glibc 2.17"
	@echo "make lint          check style, types and import layers"
	@echo "make docs          write docs/causes/, docs/reference/ and the JSON Schema from the source"

demo: $(RUNNABLE)
	@sh scripts/demo.sh $(BIN)/firstfault $(PYTHON)

test: $(INSTALLED)
	$(BIN)/pytest $(PYTEST_FLAGS) -m 'not extra'

test-all: $(INSTALLED)
	FIRSTFAULT_TEST_INSTALL=1 $(BIN)/pytest $(PYTEST_FLAGS)

test-install: $(INSTALLED)
	FIRSTFAULT_TEST_INSTALL=1 $(BIN)/pytest tests/packaging

wheels:
	PYTHON=$(PYTHON) scripts/wheels.sh

test-wheels: $(INSTALLED) wheels .pythons/glibc-2.17
	FIRSTFAULT_TEST_WHEELS=1 $(BIN)/pytest tests/packaging/test_old_glibc.py

.pythons/glibc-2.17:
	micromamba create --quiet --yes --prefix $(CURDIR)/$@ --channel conda-forge \
		sysroot_linux-$(subst x86_64,64,$(shell uname -m))=2.17 libgcc

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/python scripts/write_cause_pages.py
	$(BIN)/python scripts/write_schema.py
	$(BIN)/python scripts/write_reference.py

PIP_INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile

$(RUNNABLE): $(BUILD_INPUTS) | $(BIN)/pip
	$(PIP_INSTALL) --editable .
	@touch $@

$(INSTALLED): $(BUILD_INPUTS) | $(BIN)/pip
	$(PIP_INSTALL) --editable '.[dev]' --config-settings=cmake.define.FIRSTFAULT_WERROR=$(WERROR)
	@touch $@ $(RUNNABLE)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
	$(PIP_INSTALL) 'pip>=23.1'
