PYTHON ?= python$(shell cat .python-version)
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
INSTALLED := $(VENV)/installed
# pip compiles nothing, so that only the modules in use are compiled, and only once.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test browser chaos lint docs bench constraints

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	"$(BIN)/python" -m pip install --quiet --no-compile -c constraints.txt -e ".[boosters,s3,sdv,dev]"
	touch $@

demo: install
	"$(BIN)/synthgrid" run examples/demo.yaml --out results/demo

test:
	@$(MAKE) --no-print-directory -j 2 lint browser
	"$(BIN)/pytest" -n 2 --dist loadfile --no-loadscope-reorder

browser:
	@for name in chromium chromium-browser chrome google-chrome google-chrome-stable; do \
		command -v $$name >/dev/null && exit 0; done; \
	if [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
			apt-get install -qq -y --no-install-recommends chromium >/dev/null; \
	else echo "No chromium or chrome is on PATH, so the browser tests will skip."; fi

chaos: install
	LONG_CHAOS=1 "$(BIN)/pytest" tests/test_nodes.py tests/test_chaos.py

# The checkout is the package, so mypy needs to see it under the package's name.
lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	cd "$$(mktemp -d)" && trap 'rm -r "$$PWD"' EXIT && ln -s "$(CURDIR)" synthgrid && \
		"$(BIN)/mypy" --config-file synthgrid/pyproject.toml --cache-dir "$(CURDIR)/.mypy_cache" -p synthgrid

docs: install
	"$(BIN)/python" docs/tables.py

bench: install
	"$(BIN)/python" benchmarks/run.py $(ONLY)

# torch pins its own CUDA libraries, which differ by platform.
constraints:
	"$(BIN)/python" -m pip freeze --exclude-editable | \
		sed -E 's/\+.*//; /^(cuda-|nvidia-|triton=)/d' > constraints.txt
