PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
C_FILES := $(shell find csrc tests -name '*.[ch]')
SOURCES := pyproject.toml CMakeLists.txt $(shell find csrc src -not -path '*/__pycache__*')

.PHONY: demo test bench lint format clean

demo: $(VENV)/.installed
	$(BIN)/python examples/demo.py

test: $(VENV)/.installed
	$(BIN)/python -m pytest $(ARGS)

# make bench DATA=folder ARGS="magic --repeats 3"
bench: $(VENV)/.installed
	$(PIP) install --quiet ".[bench]" || echo "Going on without scikit-learn-intelex."
	$(BIN)/python -m bench $(if $(DATA),--data "$(DATA)") $(ARGS)

lint: $(VENV)/.installed $(VENV)/.linters
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(C_FILES)

format: $(VENV)/.linters
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(C_FILES)

clean:
	rm -rf $(VENV) build dist

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(PIP) install --quiet "pip>=25.1"
	touch $@

$(VENV)/.installed: $(VENV)/.created $(SOURCES)
	$(PIP) install --quiet ".[test]"
	touch $@

$(VENV)/.linters: $(VENV)/.created pyproject.toml
	$(PIP) install --quiet --group lint
	touch $@
