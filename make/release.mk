.PHONY: test-release bench-audit

RELEASE_TOOLS := buildah skopeo mmdebstrap patchelf rpm chromium fonts-dejavu-core

# Needs root. Real images, the corpus's wheels, Chromium and the GitHub Action's script.
test-release: $(DEV)
	dpkg -s $(RELEASE_TOOLS) >/dev/null 2>&1 || \
	  (apt-get update -qq && apt-get install -y -qq --no-install-recommends $(RELEASE_TOOLS))
	$(BIN)/python -m pip install --quiet playwright pyyaml
	$(BIN)/python -m pytest -q -rs tests/slow/release

bench-audit: $(DEV)
	$(BIN)/python -m benchmarks.audit
