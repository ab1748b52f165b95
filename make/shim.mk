# The release wheel, the Debian packages, and the shim's suite of real clients.
.PHONY: wheel deb test-shim

# ziglang takes 400 MB, so these tools stay out of the development environment.
SHIM_TOOLS := $(GPUWHY_TEST_CACHE)/shim-tools
export ZIG_GLOBAL_CACHE_DIR ?= $(HOME)/.cache/zig

$(SHIM_TOOLS)/.build: make/shim.mk
	$(PYTHON) -m venv $(SHIM_TOOLS)
	$(SHIM_TOOLS)/bin/python -m pip install --quiet ziglang==0.17.1 'hatchling>=1.26'
	touch $@

$(SHIM_TOOLS)/.clients: $(SHIM_TOOLS)/.build
	$(SHIM_TOOLS)/bin/python -m pip install --quiet gpustat nvidia-ml-py nvidia-nvml-dev==13.5.79 nvitop
	touch $@

wheel: $(SHIM_TOOLS)/.build
	PYTHONPATH=src $(SHIM_TOOLS)/bin/python scripts/build_wheel.py

deb: wheel
	PYTHONPATH=src $(SHIM_TOOLS)/bin/python scripts/build_deb.py

# Needs Debian 12 on x86_64, and root for the throwaway root.
test-shim: $(DEV) $(SHIM_TOOLS)/.clients deb
	sh tests/slow/shim/fetch.sh $(GPUWHY_TEST_CACHE)/shim-debian
	$(BIN)/python -m pytest -q -rs tests/slow/shim
