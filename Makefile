PYTHON ?= python3
BIN := .venv/bin
CXX_FILES := $(shell find csrc -name '*.cpp' -o -name '*.h')

.PHONY: run test test-gpu lint format build clean

run: build
	$(BIN)/neuri-mutate corpus/ --time 60s

test: lint
	$(BIN)/pytest

test-gpu: build
	$(BIN)/pytest -m gpu

lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)

format: .venv/installed
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CXX_FILES)

# In two steps, since installing builds the extensions too.
build: .venv/installed
	@$(MAKE) --no-print-directory --silent .venv/built

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	NEURI_WERROR=1 $(BIN)/pip install --quiet -c constraints.txt -e '.[torch,tensorflow,keras,onnx,cluster,dev]'
	touch $@ .venv/built

.venv/built: setup.py $(CXX_FILES) neuri/coverage/_arcs.pyx
	NEURI_WERROR=1 $(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

clean:
	rm -rf build dist .venv/built
	find neuri -name '*.so' -delete
