PYTHON ?= python3
BIN := .venv/bin
COMPOSE := docker compose -f docker/compose.yaml

.PHONY: install demo quick test lint bench faults soak lock docker-up docker-demo docker-gpu docker-down

install: .venv/installed

demo: install
	$(BIN)/polarwatch demo

# The tests that are not marked slow, on plain PostgreSQL.
quick: install
	POLARWATCH_TEST_TIMESCALE= $(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# CORPUS names a file of records. Without it the text is synthetic.
bench: install
	@missed=0; for benchmark in "analyze.py $(CORPUS)" "inference.py $(CORPUS)" \
		"stream.py $(CORPUS) --row throughput --row latency" scores.py "demo.py $(CORPUS)"; \
		do $(BIN)/python benchmarks/$$benchmark || missed=1; done; exit $$missed

faults: install
	PYTHONPATH=tests $(BIN)/python -m faults

soak: install
	$(BIN)/python benchmarks/soak.py

# Run this after changing the dependencies in pyproject.toml.
lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --only-binary :all: \
		--generate-hashes --no-header --no-annotate --group dev pyproject.toml -o requirements.lock

docker-up: docker/.env
	$(COMPOSE) up --build --wait
	@echo "Grafana is at http://$$($(COMPOSE) port grafana 3000)/. Log in as admin, with the" \
		"GRAFANA_ADMIN_PASSWORD in docker/.env."

docker-demo: COMPOSE += -f docker/compose.demo.yaml
docker-demo: docker-up

docker-gpu: COMPOSE += -f docker/compose.gpu.yaml
docker-gpu: docker-up

docker-down:
	$(COMPOSE) --profile '*' down
	$(COMPOSE) -f docker/compose.demo.yaml down

docker/.env:
	@set -e; umask 077; \
	for name in DATABASE_PASSWORD POLARWATCH_GRAFANA_PASSWORD GRAFANA_ADMIN_PASSWORD GRAFANA_SECRET_KEY; do \
		secret=$$(od -vAn -N24 -tx1 /dev/urandom); echo "$$name=$$(echo $$secret | tr -d ' ')"; \
	done >$@.new; mv $@.new $@

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv==0.14.0

.venv/installed: requirements.lock pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --python $(BIN)/python --require-hashes -r requirements.lock
	$(BIN)/uv pip install --python $(BIN)/python --no-deps --editable .
	touch $@
