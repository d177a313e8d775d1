PYTHON ?= python3
SHELL := bash
.SHELLFLAGS := -o pipefail -c
BIN := .venv/bin
CXX_FILES := $(shell find csrc -name '*.cpp' -o -name '*.h' -o -name '*.c')
# Campaigns and tests start many interpreters, which must not each compile the frameworks again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-quick test-slow test-gpu test-versions fuzz-parsers lint format build clean

# PyTorch alone, and two of its targets, so that each gets the time to find something.
run: .venv/tools
	@$(MAKE) --no-print-directory --silent -j2 .venv/installed-torch .venv/built
	$(BIN)/neuri-mutate corpus/ --target torch.eager --target torch.inductor --time 3m

# The linters use one core, so the tests start beside them.
test: build
	@$(MAKE) --no-print-directory -j2 lint test-quick

test-quick: build
	$(BIN)/pytest -n 2 --dist loadfile -m 'not slow'

test-slow: build
	$(BIN)/pytest -n 2 -m slow

test-gpu: build
	$(BIN)/pytest -m gpu

# A short campaign on each supported version of PyTorch, and under conda-forge's Python.
test-versions: build
	$(BIN)/python bench/versions.py

# libFuzzer on the parsers of graphs and rules. It needs clang, and stops at the first fault.
FUZZ_SECONDS ?= 600
FUZZ_FLAGS := -std=c++20 -O1 -gline-tables-only -Icsrc -D_GLIBCXX_ASSERTIONS \
	-fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
FUZZED := $(wildcard csrc/ir/*.cpp csrc/rules/*.cpp) csrc/generate/instance.cpp tests/parsers/parsers.cpp

fuzz-parsers: build/fuzz/parsers
	$(PYTHON) tests/parsers/seeds.py build/fuzz/inputs
	$< build/fuzz/inputs -max_len=2048 -timeout=10 -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=build/fuzz/

build/fuzz/parsers: $(FUZZED:%.cpp=build/fuzz/%.o)
	clang++ $(FUZZ_FLAGS) $^ -o $@

build/fuzz/%.o: %.cpp $(wildcard csrc/ir/*.h csrc/rules/*.h)
	@mkdir -p $(@D)
	clang++ $(FUZZ_FLAGS) -c $< -o $@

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

build: .venv/tools
	@$(MAKE) --no-print-directory --silent -j2 .venv/installed .venv/built NEURI_WERROR=1

.venv/tools:
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'setuptools>=77' 'cython>=3' 'pybind11>=2.13,<4'
	touch $@

# Here and below, sed keeps one line of progress for each step. Errors go to stderr, and pass it.
.venv/installed-torch: EXTRAS := torch
.venv/installed: EXTRAS := torch,tensorflow,keras,onnx,openvino,cluster,nnsmith,dev
.venv/installed .venv/installed-torch: pyproject.toml constraints.txt | .venv/tools
	NEURI_SKIP_EXTENSIONS=1 $(BIN)/pip install --no-compile --no-build-isolation \
		-c constraints.txt -e '.[$(EXTRAS)]' | sed -un 's/^Collecting \([-_.[:alnum:]]*\).*/Fetching \1/p'
	touch $@ .venv/installed-torch

.venv/built: setup.py $(CXX_FILES) neuri/coverage/_arcs.pyx | .venv/tools
	$(BIN)/python setup.py build_ext --inplace | sed -un 's/.* -c \([^ ]*\) .*/Compiling \1/p'
	touch $@

clean:
	rm -rf build dist .venv/built
	find neuri -name '*.so' -delete
