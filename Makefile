PYTHON ?= python3
BIN := .venv/bin
KERNELS := $(wildcard lemmalog/dataflow/kernels/*.py lemmalog/dataflow/kernels/*.pxd)

.PHONY: build demo test lint bench sanitize clean

# An installed package has its bytecode, and a process starts much sooner with it.
build: build/kernels
	$(BIN)/python -m compileall -q lemmalog protocol workers

demo: build
	$(BIN)/python examples/demo.py

test: build .venv/dev
	$(BIN)/pytest --numprocesses 4 --dist worksteal

lint: build .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	.ci/typecheck

# Pathway needs older OpenTelemetry and protobuf than we pin, so the benchmarks have an environment of their own.
bench: build
	$(PYTHON) -m venv build/bench
	grep -v -e ^opentelemetry -e ^protobuf constraints.txt > build/bench/constraints.txt
	build/bench/bin/pip install --quiet -c build/bench/constraints.txt ".[bench]"
	build/bench/bin/python benchmarks/run.py --write $(SECTIONS)

sanitize: build .venv/dev
	.ci/sanitize

clean:
	rm -rf .venv build dist *.egg-info lemmalog/dataflow/kernels/*.so

.venv/base: pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Lemmalog needs Python 3.11 or later")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt setuptools Cython
	$(BIN)/pip install --quiet -c constraints.txt --no-build-isolation --editable .
	touch $@

.venv/dev: .venv/base
	$(BIN)/python -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["project"]["optional-dependencies"]["$(@F)"], sep="\n")' < pyproject.toml > $@.txt
	$(BIN)/pip install --quiet -c constraints.txt -r $@.txt
	touch $@

# A compiled kernel shadows its source, so an edit takes effect only after this.
build/kernels: .venv/base setup.py $(KERNELS)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@
