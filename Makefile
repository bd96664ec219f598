PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint docs install test-tools test-wheel test-keycloak release-fixtures

run: install
	$(BIN)/seizu serve $(ARGS)

test: install
	@# More processes than cores, since many tests wait for leases and other processes.
	$(BIN)/pytest -n 3 --dist loadgroup --no-loadscope-reorder $(ARGS)

test-wheel: install
	$(BIN)/pytest -n 2 tests/wheel/check.py $(ARGS)

test-keycloak: install .services/keycloak/fetched
	$(BIN)/pytest tests/browser/check_keycloak.py $(ARGS)

lint: export SEIZU_DATA_DIR := .services/lint
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/seizu makemigrations --check --dry-run

docs: install
	@# Away from your variables and .env, since the pages show the defaults.
	mkdir -p .services/docs
	cd .services/docs && env -i SEIZU_DATA_DIR=data ../../$(BIN)/python ../../docs/generate.py ../../docs

release-fixtures: install
	$(BIN)/python -m tests.release.record

install: .venv/installed

# What some tests need beyond Python. It takes Maven and npm.
test-tools: .services/neo4j/fetched tests/support/node/node_modules/fetched

.services/neo4j/fetched: tests/support/neo4j/pom.xml
	rm -rf $(@D)
	mvn --batch-mode --quiet --file $< -DoutputDirectory="$(CURDIR)/$(@D)" \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
	touch $@

.services/keycloak/fetched:
	rm -rf $(@D)
	mvn --batch-mode --quiet -Dartifact=org.keycloak:keycloak-quarkus-dist:26.5.6:tar.gz -DoutputDirectory="$(CURDIR)/$(@D)" \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy
	cd $(@D) && tar --strip-components=1 -xzf *.tar.gz && rm *.tar.gz
	touch $@

tests/support/node/node_modules/fetched: tests/support/node/package.json
	cd $(<D) && npm install --loglevel=error
	touch $@

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Seizu needs Python 3.11 or later: make run PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@echo "Installing Seizu's dependencies into .venv. The first time takes a few minutes."
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@
