PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
C_FILES := $(shell find csrc tests -name '*.[ch]') $(wildcard csrc/backend/cuda/device/*.cu)
SOURCES := pyproject.toml CMakeLists.txt $(shell find cmake csrc src -not -path '*/__pycache__*')

CORE_CHECKS := core-address core-thread core-cross core-windows core-macos

.PHONY: demo test test-cuda gpu-check thorough differential bench docs figures core $(CORE_CHECKS) test-windows test-free-threading lint lint-ci format tools clean

demo: $(VENV)/.installed
	$(BIN)/python examples/demo.py

test: $(VENV)/.installed
	$(BIN)/python -m pytest --numprocesses auto -m "not slow" $(ARGS)

# Whole fits on an emulated GPU, with the device code under sanitizers; and that code through NVRTC.
# Older sanitizers clash with the wide address randomisation of newer kernels. Matplotlib throws
# C++ exceptions, which the sanitizer can pass on only if libstdc++ is loaded from the start.
test-cuda: $(VENV)/.installed
	$(PIP) install --quiet "fastsvm[cuda]"
	$$(setarch -R true 2>/dev/null && echo setarch -R) \
		env LD_PRELOAD=$$(gcc -print-file-name=libasan.so):$$(g++ -print-file-name=libstdc++.so) \
		ASAN_OPTIONS=detect_leaks=0 $(BIN)/python -m pytest --capture=sys tests/cuda $(ARGS)

# These two need micromamba, for another Python.
test-windows test-free-threading: test-%: tools
	MAKEFLAGS= PATH="$(abspath $(BIN)):$$PATH" .ci/$* $(ARGS)

# make gpu-check DATA=folder LOGS=folder. It downloads nothing, so $(PYTHON) must have what it needs.
gpu-check:
	$(PYTHON) -m tests.cuda.check $(if $(DATA),--data "$(DATA)") $(if $(LOGS),--logs "$(LOGS)") $(ARGS)

# The slow tests too, and in full the sweeps of which `make test` and `make core` run a sample.
thorough:
	FASTSVM_EFFORT=thorough FASTSVM_FUZZ=20000 $(MAKE) test ARGS='-m ""'
	FASTSVM_EFFORT=thorough $(MAKE) test-cuda core

differential: $(VENV)/.installed
	$(BIN)/python -m tests.differential $(ARGS)

# make bench DATA=folder ARGS="magic --repeats 3"
bench: $(VENV)/.installed
	$(PIP) install --quiet ".[bench]" || echo "Going on without scikit-learn-intelex."
	$(BIN)/python -m bench $(if $(DATA),--data "$(DATA)") $(ARGS)

docs: $(VENV)/.installed $(VENV)/.group-docs
	PATH="$(abspath $(BIN)):$$PATH" mkdocs build --strict

# Runs the manual's code, and writes its output and figures back. make figures ARGS=docs/index.md
figures: $(VENV)/.installed
	$(BIN)/python -m tests.manual $(ARGS)

core: $(CORE_CHECKS)

# make core-address ARGS=memory
$(CORE_CHECKS): core-%: tools
	MAKEFLAGS= PATH="$(abspath $(BIN)):$$PATH" .ci/core $* $(ARGS)

lint: $(VENV)/.installed $(VENV)/.group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/windows src
	$(BIN)/clang-format --dry-run --Werror $(C_FILES)

# These two must be on PATH. conda-forge has both.
lint-ci:
	actionlint $(wildcard .github/workflows/*.yml)
	shellcheck $(filter-out %.py,$(wildcard .ci/*))

format: $(VENV)/.group-lint
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(C_FILES)

tools: $(VENV)/.group-tools

clean:
	rm -rf $(VENV) build dist

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(PIP) install --quiet "pip>=25.3"
	touch $@

$(VENV)/.installed: $(VENV)/.created $(SOURCES)
	$(PIP) install --quiet ".[test]"
	touch $@

$(VENV)/.group-%: $(VENV)/.created pyproject.toml
	$(PIP) install --quiet --group $*
	touch $@
