FROM python:3.11.14-slim-trixie AS build
WORKDIR /source
RUN python -m venv /opt/uv && /opt/uv/bin/pip install --quiet uv==0.14.0
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
COPY requirements.lock ./
RUN python -m venv --without-pip /opt/polarwatch
RUN /opt/uv/bin/uv pip install --python /opt/polarwatch --require-hashes -r requirements.lock
COPY LICENSE README.md pyproject.toml ./
# The lock leaves out `gpu`, whose libraries are fetched from NVIDIA as it installs.
ARG EXTRA=""
RUN [ -z "$EXTRA" ] || /opt/uv/bin/uv pip install --python /opt/polarwatch -r pyproject.toml --extra "$EXTRA"
COPY polarwatch polarwatch
RUN /opt/uv/bin/uv pip install --python /opt/polarwatch --no-deps .

FROM python:3.11.14-slim-trixie
# A new volume takes the owner of the folder that it covers.
RUN useradd --uid 10001 --create-home polarwatch && install -d -o polarwatch /cache /provisioning
COPY --from=build /opt/polarwatch /opt/polarwatch
COPY --chmod=644 docker/healthcheck.py /opt/healthcheck.py
ENV PATH=/opt/polarwatch/bin:$PATH POLARWATCH_CACHE=/cache/polarwatch HF_HOME=/cache/huggingface
USER 10001
WORKDIR /home/polarwatch
CMD ["polarwatch", "worker"]
