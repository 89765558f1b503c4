# docs/how-to/helm.md says how to build this, and how to add a cloud's exec plugin.
ARG PYTHON_IMAGE=python:3.11-slim-trixie

FROM ${PYTHON_IMAGE} AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY autoscaler autoscaler
COPY tofu tofu
COPY dashboards/json dashboards/json
COPY dashboards/provisioning dashboards/provisioning
RUN python -m venv --without-pip /opt/autoscaler \
    && python -m pip --python /opt/autoscaler/bin/python install \
        --no-cache-dir --constraint constraints.txt . \
    && /opt/autoscaler/bin/autoscaler --version

FROM ${PYTHON_IMAGE}
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp autoscaler
COPY --from=build /opt/autoscaler /opt/autoscaler
# Exec plugins keep their caches under HOME, and /tmp is the one place that can be written.
ENV PATH=/opt/autoscaler/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1
# A number, so that the kubelet can tell that it is not root.
USER 10001:10001
WORKDIR /tmp
EXPOSE 8080 8081
ENTRYPOINT ["autoscaler"]
CMD ["serve", "/etc/autoscaler/fleet/fleet.yaml"]
