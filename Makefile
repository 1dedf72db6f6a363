PYTHON ?= python3
# Pinned, and installed first, so that a CPU-only build is used wherever pip is offered one.
TORCH ?= torch==2.13.0

.PHONY: quickstart test

quickstart: .venv/bin/compress
	.venv/bin/compress run recipes/quickstart.yaml --out out --overwrite
	.venv/bin/compress predict out/bundle "a gripping film"

test: .venv/bin/pytest
	OMP_NUM_THREADS=1 .venv/bin/pytest -n logical --maxprocesses 4

.venv/bin/compress: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet $(TORCH)
	.venv/bin/pip install --quiet --editable .
	touch $@

.venv/bin/pytest: .venv/bin/compress
	.venv/bin/pip install --quiet --editable ".[test]"
	touch $@
