PYTHON ?= python3
VENV ?= .venv
MODELS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/graph-workbench/models
BIN := $(VENV)/bin

.PHONY: lab test lint docs reference bench bench-explorer models screenshots notebooks protocol record everything

lab: $(VENV)/.has-lab  ## Open JupyterLab on the tour
	$(BIN)/workbench lab $(ARGS)

test: $(VENV)/.has-test  ## Run the tests and the notebooks
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/pytest --numprocesses=2 --dist=loadfile $(ARGS)

lint: $(VENV)/.has-lint node_modules/.package-lock.json  ## Check style, types and the layers; needs Node.js
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

docs: $(VENV)/.has-docs  ## Build the manual as a site in build/site; a broken link fails it
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs --doctree-dir build/doctrees . build/site

reference: $(VENV)/.has-docs  ## Write the generated parts of docs/reference again
	$(BIN)/python assets/make_reference.py

protocol: $(BIN)/python  ## Write the JavaScript's types again, after a change to views/protocol
	$(BIN)/python assets/make_protocol_types.py

models: $(VENV)/.has-oracle $(VENV)/.has-peers  ## Build or fetch the benchmark models that are not there yet
	$(BIN)/python benchmarks/models.py $(MODELS)
	$(BIN)/python benchmarks/onnx_models.py $(MODELS)
	$(BIN)/python benchmarks/lite_models.py $(MODELS)

bench: models  ## Measure us against TensorFlow, LiteRT, ONNX's tools and ourselves
	status=0; \
	for script in race simplifiers costs; do $(BIN)/python benchmarks/$$script.py $(MODELS) || status=1; done; \
	if [ -d ../shared ]; then $(BIN)/python ../shared/faults/run.py growth || status=1; fi; \
	exit $$status

bench-explorer: models $(VENV)/.has-browser $(VENV)/.has-netron  ## Time the explorer, and Netron; needs Chromium
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m benchmarks.explorer $(MODELS)

screenshots: models $(VENV)/.has-browser  ## Take the manual's pictures again; needs Chromium
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m assets.make_screenshots $(MODELS)

notebooks: $(VENV)/.has-test  ## Run the notebooks again, and keep their outputs
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python assets/refresh_notebooks.py

record: $(VENV)/.has-test $(VENV)/.has-oracle  ## Record the answers of TensorFlow and LiteRT for the tests of the ops again
	$(BIN)/python -m assets.record_answers

everything: $(addprefix $(VENV)/.has-,test lint docs oracle browser)  ## Install every extra, so that no test is skipped

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

node_modules/.package-lock.json: package-lock.json
	npm ci --silent

.PRECIOUS: $(VENV)/.has-%
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
