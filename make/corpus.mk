.PHONY: corpus bench bench-scan bench-gpu fuzz test-limits

# Downloads about 5 GB of real packages, once.
corpus: $(DEV)
	$(BIN)/python -m pytest -q tests/slow/corpus

bench: bench-scan bench-environment bench-fleet bench-audit bench-explain

# Needs a real GPU. Run it with a PYTHON that has gpuwhy, pynvml and torch installed.
bench-gpu:
	$(PYTHON) -m benchmarks.probe
	$(PYTHON) -m benchmarks.health
	$(PYTHON) -m benchmarks.shim
	$(PYTHON) -m benchmarks.trials
	$(PYTHON) -m benchmarks.environment "$$(command -v $(PYTHON))"

bench-scan: $(DEV)
	$(BIN)/python -m benchmarks.scan

FUZZ_SECONDS ?= 600
fuzz: $(DEV)
	$(BIN)/python -m pip install --quiet atheris
	$(BIN)/python -m tests.slow.fuzz.run $(FUZZ_SECONDS) $(PARSERS)

test-limits: $(DEV)
	$(BIN)/python -m pytest -q tests/slow/limits

# This checkout beside an earlier commit: by default, that of the first release.
.PHONY: bench-earlier
EARLIER ?= fc2d4a4
bench-earlier: $(DEV)
	$(BIN)/python -m benchmarks.earlier $(EARLIER)
