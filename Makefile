PYTHON ?= python3
REPEATS ?= 3
BIN := .venv/bin
HARNESS := $(BIN)/python -m harness
FRAMEWORKS := --backend keras,torch,chainer,jax --mode stock,tuned

.PHONY: setup matrix test lint random-models false-alarms benchmark gains results results-page

setup: .venv/ready

# With pip, which honours its own settings for where to find a CPU build of PyTorch. The version is
# that of the published results, and is fixed only here, in an environment of our own.
.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	@echo "Installing the frameworks. On Linux, PyTorch's default build is about 3 GB to download:"
	@echo "set PIP_EXTRA_INDEX_URL or PIP_FIND_LINKS to a place that has its CPU build to avoid that."
	$(BIN)/python -m pip install --quiet torch==2.13.0 --editable '.[keras,torch,jax,cluster,dev]'
	touch $@

matrix: setup
	$(HARNESS) matrix --quick

test: setup
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The proof on correct backends, many times over. Each takes about half an hour on two cores.
random-models: setup
	$(BIN)/python -m tests.false_alarms random $(OPTIONS)
	$(BIN)/python -m tests.false_alarms modern $(OPTIONS)

false-alarms: setup
	$(BIN)/python -m tests.false_alarms built-in $(OPTIONS)

benchmark: setup
	$(BIN)/python -m pytest benchmarks $(OPTIONS)

gains: setup
	$(HARNESS) matrix $(FRAMEWORKS) --quick --tune-for step --repeats $(REPEATS) --columns compile,payback,memory

# Over an hour on two cores. The published records are replaced only once all the new ones are in.
results: setup
	rm -rf results/runs/publishing
	$(HARNESS) matrix $(FRAMEWORKS) --task iris,mobile_price,churn --repeats 5 --out results/runs/publishing
	$(HARNESS) matrix $(FRAMEWORKS) --task fashion_mnist --out results/runs/publishing
	rm -rf results/records && mkdir results/records && cp results/runs/publishing/*.json results/records
	$(MAKE) results-page

results-page: setup
	$(BIN)/python -m benchmarks.publish
