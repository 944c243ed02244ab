# Ray and OpenCC have no build for a later Python yet.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin

.PHONY: demo test lint learned descriptions model

demo: .venv/base
	$(BIN)/kge enhance examples/sample.jsonl --to de,ru,ja,ko,el --config offline
	$(BIN)/kge enhance examples/unseen.jsonl --to ja,ru --config offline
	$(BIN)/kge enhance examples/descriptions.jsonl --to de,sw --fields descriptions --config offline

test: .venv/dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/base

# The shipped models, from the public data in KGE_TEST_DATA. See docs/development.md.
BENCHMARK := $(KGE_TEST_DATA)/wikikge10/names

learned: .venv/dev
	$(BIN)/python -m training $(KGE_TEST_DATA)

descriptions: .venv/dev
	$(BIN)/python -m training.descriptions

model: .venv/dev
	$(BIN)/kge evaluate fit $(BENCHMARK) -o kge/ranking/confidence/model.npz \
		--translations $(KGE_TEST_DATA)/downstream/xc-translate.jsonl.gz \
		$(addprefix $(KGE_TEST_DATA)/, wikikge10/entities.jsonl.gz corpus/items-*.jsonl.gz \
		entities/items.jsonl.gz entities/dump-2015-head.json.bz2)
	$(BIN)/python -m kge.evaluation.fitting.audit_model kge/ranking/audit/model.npz \
		$(addprefix $(KGE_TEST_DATA)/, entities/dump-2015-head.json.bz2 entities/items.jsonl.gz \
		corpus/items-*.jsonl.gz)
