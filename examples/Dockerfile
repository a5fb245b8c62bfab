# The image for rayjob.yaml. Build it from dist/, so that the checkout stays out of it:
#   pip wheel --no-deps -w dist . && cp constraints.txt dist
#   docker build -f examples/Dockerfile -t IMAGE dist
FROM python:3.14.8-slim
# KubeRay's health probes may call wget.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 wget \
    && rm -r /var/lib/apt/lists/*
COPY constraints.txt synthgrid-0.1.0-py3-none-any.whl /install/
RUN pip install --no-cache-dir --constraint /install/constraints.txt "ray[default]==2.61.0" \
    "/install/synthgrid-0.1.0-py3-none-any.whl[boosters,s3]" \
    && useradd --create-home --uid 1000 ray
ENV RAY_USAGE_STATS_ENABLED=0 RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO=1
USER 1000
WORKDIR /home/ray
