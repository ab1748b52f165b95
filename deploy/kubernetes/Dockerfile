# From the repository's root: docker build -f deploy/kubernetes/Dockerfile -t REGISTRY/gpuwhy:0.1.0 .
FROM python:3.13-slim
COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir /source && rm -r /source
ENTRYPOINT ["gpuwhy"]
