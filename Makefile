PYTHON ?= python3
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
INSTALLED := $(VENV)/installed

.PHONY: install demo test lint bench constraints

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	"$(BIN)/python" -m pip install --quiet -c constraints.txt -e ".[boosters,s3,sdv,dev]"
	touch $@

demo: install
	"$(BIN)/synthgrid" run examples/demo.yaml --out results/demo

test: lint
	"$(BIN)/pytest"

# The checkout is the package, so mypy needs to see it under the package's name.
lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	cd "$$(mktemp -d)" && trap 'rm -r "$$PWD"' EXIT && ln -s "$(CURDIR)" synthgrid && \
		"$(BIN)/mypy" --config-file synthgrid/pyproject.toml --cache-dir "$(CURDIR)/.mypy_cache" -p synthgrid

bench: install
	"$(BIN)/python" benchmarks/run.py $(ONLY)

constraints:
	"$(BIN)/python" -m pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt
