# One image for Airflow, Dask and the command. From the repository's root:
#   docker build --file infra/Dockerfile --tag tagatlas .
FROM python:3.11-slim-bookworm AS base

FROM base AS build
COPY --from=ghcr.io/astral-sh/uv:0.14.0 /uv /usr/local/bin/uv
ENV UV_PROJECT_ENVIRONMENT=/opt/venv UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
WORKDIR /source
# For the neural backbones, add: --build-arg EXTRAS="--extra vision"
ARG EXTRAS
COPY pyproject.toml uv.lock README.md ./
RUN uv sync --locked --no-dev --extra airflow --extra postgres $EXTRAS --no-install-project
COPY pipeline pipeline
COPY dags dags
RUN uv sync --locked --no-dev --extra airflow --extra postgres $EXTRAS --no-editable

FROM base
# LightGBM's wheel needs the system's OpenMP, which the slim image lacks.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
# The user, group and folder are those that Airflow's Helm chart assumes.
RUN useradd --no-log-init --uid 50000 --gid 0 --create-home airflow \
    && install --directory --owner 50000 --group 0 --mode 775 /opt/airflow /opt/airflow/logs
COPY --from=build /opt/venv /opt/venv
COPY dags /opt/airflow/dags
# numba would cache the compiled kernels beside the package, where only root may write.
ENV PATH=/opt/venv/bin:$PATH AIRFLOW_HOME=/opt/airflow NUMBA_CACHE_DIR=/tmp/kernels
USER 50000
WORKDIR /opt/airflow
CMD ["tagatlas", "--help"]
