# From the root of a checkout: docker build -f examples/Dockerfile -t memglass .

FROM rust:1-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends python3-pip
COPY . /src
RUN pip3 wheel --wheel-dir /wheels /src

FROM python:3.11-slim-bookworm
RUN --mount=from=build,source=/wheels,target=/wheels \
    pip install --no-index --find-links /wheels memglass \
    && install -d -o 11211 -g 11211 /data
USER 11211:11211
ENV MEMGLASS_LISTEN="*"
ENV MEMGLASS_SPILL_DIR=/data
EXPOSE 11211
HEALTHCHECK CMD ["memglass", "ping"]
ENTRYPOINT ["memglass"]
