# The tester image: gpuwhy and just enough of Debian to run it. See docs/selftest.md.
ARG BASE=docker.io/library/debian:bookworm-slim

FROM ${BASE} AS build
RUN /usr/bin/python3 -m pip --version || { \
      apt-get update -qq && \
      DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        ca-certificates python3 python3-pip; }
COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN PIP_BREAK_SYSTEM_PACKAGES=1 /usr/bin/python3 -m pip install --quiet --root /image \
      --ignore-installed --no-cache-dir --no-warn-script-location /source
COPY image /source/image
RUN /usr/bin/python3 /source/image/assemble.py /image

# One layer on an empty base, so that nothing which was left out is delivered by a pull.
FROM scratch
COPY --from=build /image /
LABEL org.opencontainers.image.title="gpuwhy tester" \
      org.opencontainers.image.description="Runs small kernels on every NVIDIA GPU and checks the results"
# GKE mounts the driver in /usr/local/nvidia. Only /tmp can be written, so the JIT cache goes there.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    PATH=/usr/local/bin:/usr/bin:/usr/sbin \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    HOME=/tmp \
    CUDA_CACHE_PATH=/tmp/cuda-cache \
    LANG=C.UTF-8
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["gpuwhy"]
CMD ["selftest"]
