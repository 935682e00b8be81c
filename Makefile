PYTHON ?= python3
VENV ?= .venv
MODELS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/graph-workbench/models
BIN := $(VENV)/bin

.PHONY: lab test lint bench notebooks everything

lab: $(VENV)/.has-lab  ## Open JupyterLab on the tour
	$(BIN)/workbench lab $(ARGS)

test: $(VENV)/.has-test  ## Run the tests and the notebooks
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/pytest $(ARGS)

lint: $(VENV)/.has-lint  ## Check style, types and the layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.has-oracle  ## Time us against TensorFlow
	$(BIN)/python benchmarks/models.py $(MODELS)
	$(BIN)/python benchmarks/costs.py $(MODELS)
	$(BIN)/python benchmarks/race.py $(MODELS) $(ARGS)

notebooks: $(VENV)/.has-test  ## Run the notebooks again, and keep their outputs
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python assets/refresh_notebooks.py

everything: $(addprefix $(VENV)/.has-,test lint oracle browser)  ## Install every extra, so that no test is skipped

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

.PRECIOUS: $(VENV)/.has-%
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
