# Real environments: the resolver against ldd and against torch's own imports, and Windows wheels.
.PHONY: test-environment bench-environment

# Downloads about 7 GB once.
test-environment: $(DEV)
	$(BIN)/python -m pytest -q -rP tests/slow/environment

bench-environment: $(DEV)
	$(BIN)/python -m benchmarks.environment
