# ONNX Runtime has no build for Python 3.15 yet.
PYTHON ?= python$(shell cat .python-version)
# Installed first, so that its CPU build can be chosen.
TORCH ?= torch==2.16.0

.PHONY: quickstart test

quickstart: .venv/bin/compress
	.venv/bin/compress run recipes/quickstart.yaml --out out --overwrite
	.venv/bin/compress predict out/bundle "a gripping film"

test: .venv/bin/pytest
	OMP_NUM_THREADS=1 .venv/bin/pytest -n logical --maxprocesses 4

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/bin/compress: .venv/pyvenv.cfg pyproject.toml
	.venv/bin/pip install --quiet $(TORCH)
	.venv/bin/pip install --quiet --editable .
	touch $@

.venv/bin/pytest: .venv/bin/compress
	.venv/bin/pip install --quiet --editable ".[test]"
	.venv/bin/pip install --quiet --upgrade --no-deps --python-version 3.13 --group mobile --target .venv/lib/python*/site-packages
	touch $@
