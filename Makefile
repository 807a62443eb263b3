PYTHON ?= python3
BIN := .venv/bin
WITH_TOOLS := PATH="$(CURDIR)/$(BIN):$$PATH"
PIP := $(BIN)/pip install --quiet
CORE := $(wildcard src/*.pyx src/core/*) setup.py pyproject.toml
unexport PYTHONDONTWRITEBYTECODE  # the test tools are compiled as they are first imported, and not all at install

.PHONY: demo test test-slow test-label-studio chromium browsers lint docs bench bench-avx2 experiments scale billion dist test-wheel test-lowest test-dist

demo: .venv/.package  ## label a simulated crowd, run a campaign on it, and write demo/report.html
	@echo "1 of 3: labelling a simulated crowd"
	$(BIN)/crowdbayes demo -o demo
	@echo "2 of 3: rehearsing a campaign on it"
	$(BIN)/crowdbayes rehearse demo/answers.csv --truth demo/truth.csv --abstain dont_know \
		--plot demo/campaign.png --labels demo/campaign_labels.csv -o demo/campaign.csv
	@echo "3 of 3: writing the report; a first run also compiles the kernels that it needs"
	$(BIN)/crowdbayes report demo/answers.csv --truth demo/truth.csv --workers demo/workers.csv --by group \
		--abstain dont_know --title "A simulated crowd" -o demo/report.html

# One thread for each test process: two that each take every core are slower than either alone.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --dist worksteal
test: .venv/.test chromium
	$(PYTEST) -m "not slow"

test-slow: .venv/.test browsers  ## other builds and processors, large inputs, the scores on real data, and the longer examples
	$(PYTEST) -m slow

test-label-studio: .venv/.test .venv/.label-studio  ## against a real one, which it starts on loopback
	$(BIN)/pytest --quiet tests/platforms/real_label_studio.py $(ARGS)

# For the browser tests. Without apt, install it yourself.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
INSTALL = command -v $(1) >/dev/null || { $(AS_ROOT) apt-get -qq update && $(AS_ROOT) apt-get -qq install --yes --no-install-recommends $(1) >/dev/null; }
chromium:
	$(call INSTALL,chromium)
browsers: chromium
	$(call INSTALL,firefox-esr)

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(WITH_TOOLS) cython-lint src/*.pyx src/core/*.pxi
	$(BIN)/lint-imports
	$(BIN)/mypy

docs: .venv/.test  ## the manual as a site, in site/
	$(BIN)/python docs/build.py

bench: .venv/.bench  ## speed, each case beside its peer
	$(BIN)/pytest benchmarks --quiet -m "not scale" -W ignore::UserWarning --disable-warnings --benchmark-columns=min,median $(ARGS)

bench-avx2: .venv/.bench  ## the same, with the core, Numba and NumPy held to AVX2
	CPPFLAGS=-DCB_NO_AVX512 $(PIP) --no-deps --no-cache-dir --upgrade --target build/avx2 .
	PYTHONPATH=build/avx2 NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES= OPENBLAS_CORETYPE=Haswell \
		NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR" $(MAKE) bench

scale: .venv/.bench  ## 100 million answers, a 5-million-row export and the awkward shapes
	$(BIN)/pytest benchmarks --quiet -m scale -W ignore::UserWarning --disable-warnings $(ARGS)

billion: .venv/.bench  ## a billion answers on Dask; it needs 50 GB of disk and half an hour
	$(BIN)/python -m benchmarks.billion benchmarks/results

experiments: .venv/.bench  ## the tables of docs/benchmarks.md that are not about speed
	for name in accuracy simple_rule held_out bad_crowds campaigns promise surveys savings measures wholes machines language_models totals neural damage sound; do $(BIN)/python -m benchmarks.$$name || exit; done

dist: .venv/.pip  ## an sdist, and a manylinux wheel that is built from it
	$(PIP) --group dist
	rm -rf dist
	$(BIN)/python -m build
	$(WITH_TOOLS) auditwheel repair --wheel-dir dist dist/*-linux_*.whl
	rm dist/*-linux_*.whl

test-wheel: dist  ## that wheel outside the checkout, with no extra installed
	.ci/test-wheel $(PYTHON)

test-lowest: dist chromium  ## that wheel with every extra, and the lowest version of each dependency that it declares
	.ci/test-wheel $(PYTHON) lowest

PYTHONS ?= python3.11 python3.12 python3.13
test-dist: dist  ## that wheel on each Python
	for python in $(PYTHONS); do .ci/test-wheel $$python || exit; done

.venv/.pip:
	$(PYTHON) -m venv .venv
	$(PIP) "pip>=25.1"
	touch $@

.venv/.package: .venv/.pip $(CORE)
	@echo "Installing the dependencies and compiling the core, which takes about a minute the first time"
	$(PIP) --editable ".[plot]"
	touch $@

.venv/.test: .venv/.pip $(CORE)
	$(PIP) --no-compile --group test --editable ".[dask,maps,serve,sound]"
	$(PIP) --no-deps irrCAC==0.4.4  # a reference for the tests, which pins an old SciPy and works with a new one
	touch $@ .venv/.package

.venv/.label-studio: .venv/.pip
	$(PYTHON) -m venv .venv/label-studio
	.venv/label-studio/bin/pip install --quiet label-studio==1.23.2
	touch $@

.venv/.bench: .venv/.test
	$(PIP) --group bench
	$(PYTHON) -m venv .venv/panoptes
	.venv/panoptes/bin/pip install --quiet panoptes_aggregation==5.3.1
	touch $@
