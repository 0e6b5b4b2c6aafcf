# The image of the bridge and the agents. CARLA's client library needs Python 3.11 or 3.12.
ARG BASE_IMAGE=python:3.11-slim-bookworm

# The dependencies get a layer of their own, which is rebuilt only when their list changes.
FROM ${BASE_IMAGE} AS requirements
COPY pyproject.toml .
RUN python3 -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > /requirements.txt

FROM ${BASE_IMAGE}
ENV PATH=/opt/cosim/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python3 -m venv /opt/cosim && useradd --uid 1000 --no-create-home cosim
WORKDIR /usr/src/cosim
COPY --from=requirements /requirements.txt .
RUN pip install -r requirements.txt

COPY . .
RUN pip install --no-deps . && install -m 755 docker/bridge.sh /usr/local/bin/compose-bridge

# Any user may run the image, so any user can write to the caches. CARLA's client has one at home.
ENV NUMBA_CACHE_DIR=/var/cache/cosim HOME=/tmp PYTHONUNBUFFERED=1
WORKDIR /tmp
RUN python -m cosim.warm_up && chmod -R a+rwX "$NUMBA_CACHE_DIR"
USER cosim
ENTRYPOINT ["cosim"]
CMD ["--help"]
