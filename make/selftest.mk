# The self-test's kernels, the tester image, and the suite that builds and runs both.
.PHONY: kernels image test-selftest

# CUDA 12, because what CUDA 13 assembles needs driver 580.
PTXAS_VERSION := 12.9.86
PTXAS_HOME := $(GPUWHY_TEST_CACHE)/ptxas-$(PTXAS_VERSION)
PTXAS := $(PTXAS_HOME)/nvidia/cuda_nvcc/bin/ptxas

ENGINE ?= $(if $(shell command -v podman),podman,docker)
IMAGE ?= localhost/gpuwhy-tester
BASE ?=
IMAGE_FLAGS ?=

$(PTXAS): | $(VENV)/.run
	$(BIN)/python -m pip install --quiet --target $(PTXAS_HOME) nvidia-cuda-nvcc-cu12==$(PTXAS_VERSION)

kernels: $(PTXAS)
	$(PYTHON) kernels/build.py $(PTXAS)

image:
	$(ENGINE) build $(IMAGE_FLAGS) $(if $(BASE),--build-arg BASE=$(BASE)) --file Containerfile --tag $(IMAGE) .

# Needs root on Debian or Ubuntu. It makes its own base image, so it needs no registry.
test-selftest: $(DEV) $(PTXAS)
	@for tool in podman runc skopeo mmdebstrap; do command -v $$tool >/dev/null || missing=1; done; \
	test -z "$$missing" || { apt-get update -qq && \
	  apt-get install -y -qq --no-install-recommends podman runc skopeo mmdebstrap; }
	PTXAS=$(PTXAS) $(BIN)/python -m pytest -q -rsP tests/slow/selftest
