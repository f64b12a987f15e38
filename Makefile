PYTHON ?= python3
VENV ?= .venv
LAYER ?= all
BIN := $(VENV)/bin

.PHONY: test-agent update-golden check test test-fast examples bench

# make test-agent [LAYER=all|deterministic|live|update-golden] [ARGS="-k hn"]
test-agent: $(VENV)/.installed
	@$(BIN)/test-agent $(LAYER) $(ARGS)

update-golden: $(VENV)/.installed
	@$(BIN)/test-agent update-golden $(ARGS)

check: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The checks and tests of test-agent itself. Many tests wait on a time limit, so they outnumber the cores.
test: check
	$(BIN)/pytest -n 4 $(ARGS)

# Only the tests that run in-process, and fewer examples of each property. They need no browser, Node or ffmpeg.
test-fast: $(VENV)/.installed-dev
	$(BIN)/pytest -n 2 -m "not slow" --hypothesis-profile=fast $(ARGS)

# The example suites that need no npm install. Their commands call `python`, which must have Django.
# ARGS select among the cases of one suite, by default Django's.
EXAMPLES ?= django-admin $(if $(ARGS),,single-page-app)
examples: $(VENV)/.installed-dev
	@for each in $(EXAMPLES); do PATH="$(abspath $(BIN)):$$PATH" test-agent --suite examples/$$each $(ARGS) || exit; done

bench: $(VENV)/.installed-dev
	$(BIN)/python bench/replay.py $(ARGS)
	$(BIN)/python bench/overhead.py $(ARGS)
	$(BIN)/python bench/request_log.py $(ARGS)
	$(BIN)/python bench/gateway.py $(ARGS)
	$(BIN)/python bench/conversation.py $(ARGS)
	$(BIN)/python bench/error_rates.py

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) make_venv.py $(VENV)
	@touch $@

$(VENV)/.installed-dev: pyproject.toml
	@$(PYTHON) make_venv.py $(VENV) browser dev
	@touch $(VENV)/.installed $@
