# Needs only Python 3.11 or later. uv goes into .tools, and the locked dependencies into .venv.
PYTHON ?= python3
EXTRAS ?=
PORT ?= 8080
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: demo airflow test lint docs install vision-by-pip

demo: install
	$(BIN)/tagatlas demo

airflow: override EXTRAS += airflow
airflow: install
	$(BIN)/python -m infra.local --port $(PORT)

# Two processes fill two cores, so more threads in each would only spin. Folders run in the order of their
# names, which starts the long tests of the DAGs early.
test: install
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

docs: install
	$(BIN)/python -m tests.references

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(UV)
	$(UV) sync --locked --python $(PYTHON) --quiet --inexact $(addprefix --extra ,$(EXTRAS))

# The extra `vision`, with the build of the locked PyTorch that pip's settings find. On Linux the lock's own
# build brings 3 GB of CUDA libraries, which a machine without a GPU does not need.
VISION = $(UV) export --locked --python $(PYTHON) --quiet --extra vision --no-dev --no-emit-project
vision-by-pip: install
	$(VISION) --prune torch | $(UV) pip install --python $(BIN)/python --quiet --no-deps --requirements -
	.tools/bin/pip --python $(BIN)/python install --quiet "$$($(VISION) | grep -o '^torch==[0-9.]*')"

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet "uv>=0.14,<0.15"
