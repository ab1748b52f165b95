.PHONY: test-install

# Needs root on Debian. Tests what is committed.
test-install: $(DEV) wheel
	command -v mmdebstrap >/dev/null || (apt-get update -qq && apt-get install -y -qq mmdebstrap)
	$(BIN)/python -m pytest -q tests/slow/install
