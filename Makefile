PYTHON ?= python3
UV ?= $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin
COMPILE := $(UV) pip compile --quiet --python-version 3.11 --no-header --no-annotate pyproject.toml

.PHONY: setup demo test lint kafka chaos bench lock

setup: .venv/installed  # leaves the program at .venv/bin/earsight

demo: setup
	$(BIN)/earsight demo

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: setup  # Apache Kafka on 127.0.0.1:9092; needs Java 17 and Maven
	$(BIN)/python infra/kafka/broker.py .tools/kafka

chaos: setup
	$(BIN)/python -m tests.chaos

bench: setup .tools/peers/installed
	.tools/peers/bin/python -m benchmarks $(ONLY)

lock: | $(UV)  # pin again after changing the dependencies in pyproject.toml
	$(COMPILE) --universal --group dev --output-file requirements.txt
	$(COMPILE) --group peers --output-file benchmarks/requirements.txt

.venv/installed: requirements.txt pyproject.toml | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .venv
	$(UV) pip install --quiet --compile-bytecode --python .venv --requirement requirements.txt --editable .
	$(BIN)/python -m compileall -q streams models
	touch $@

# The peers pin other versions of some libraries, so they get an environment of their own.
.tools/peers/installed: benchmarks/requirements.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .tools/peers
	$(UV) pip install --quiet --compile-bytecode --python .tools/peers --requirement $< --editable .
	touch $@

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv==0.14.0
