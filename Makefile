WINDOWS := $(filter Windows_NT,$(OS))
PYTHON ?= $(if $(WINDOWS),python,python3)
SCRIPTS := $(if $(WINDOWS),Scripts,bin)
BIN := .venv/$(SCRIPTS)
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadgroup

.PHONY: book test test-slow test-lowest downloads bench bench-scaling pins

book: .venv/installed
	$(BIN)/citybook build

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(PYTEST) -m "not slow"

test-slow: .venv/installed
	$(PYTEST) -m slow

# The quick tests, with each dependency at the lowest version that pyproject.toml allows.
test-lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	.venv-lowest/$(SCRIPTS)/python -m pip install --quiet uv
	.venv-lowest/$(SCRIPTS)/uv pip compile pyproject.toml --python .venv-lowest \
		--resolution lowest-direct --quiet --output-file .venv-lowest/lowest.txt
	.venv-lowest/$(SCRIPTS)/uv pip install --python .venv-lowest \
		--quiet --constraint .venv-lowest/lowest.txt --editable ".[test]"
	.venv-lowest/$(SCRIPTS)/pytest --numprocesses 2 --dist loadgroup -m "not slow"

# Every file of every named data set, into CITYBOOK_DATA or the user's cache.
downloads: .venv/installed
	$(BIN)/python -c "from citybook.inputs.datasets import datasets; [file.fetch() for one in datasets().values() for file in one.files]"

bench: .venv-bench/installed
	.venv-bench/$(SCRIPTS)/python -m benchmarks peers $(TOPICS)

bench-scaling: .venv/installed
	$(BIN)/python -m benchmarks scaling $(TOPICS)

# The latest release of everything, for the Python of .python-version. Needs uv.
pins:
	uv pip compile pyproject.toml --all-extras --upgrade \
		--quiet --no-header --no-annotate --output-file constraints.txt

.venv/installed: EXTRA := test
.venv-bench/installed: EXTRA := bench
%/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $*
	$*/$(SCRIPTS)/python -m pip install --quiet --constraint constraints.txt --editable ".[$(EXTRA)]"
	touch $@
