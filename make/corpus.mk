.PHONY: corpus bench fuzz test-limits

# Downloads about 5 GB of real packages, once.
corpus: $(DEV)
	$(BIN)/python -m pytest -q tests/slow/corpus

bench: $(DEV)
	$(BIN)/python -m benchmarks.scan

FUZZ_SECONDS ?= 600
fuzz: $(DEV)
	$(BIN)/python -m pip install --quiet atheris
	$(BIN)/python -m tests.slow.fuzz.run $(FUZZ_SECONDS) $(PARSERS)

test-limits: $(DEV)
	$(BIN)/python -m pytest -q tests/slow/limits
