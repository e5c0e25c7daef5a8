# From the checkout's root: docker build -f deploy/Dockerfile -t relit .

FROM python:3.15-slim AS build
COPY pyproject.toml README.md LICENSE NOTICE /checkout/
COPY src /checkout/src
RUN python -m venv /opt/relit && /opt/relit/bin/pip install --no-cache-dir '/checkout[server]'

FROM python:3.15-slim
RUN groupadd --gid 10001 relit && useradd --uid 10001 --gid relit --create-home relit \
    && install -d -o relit -g relit -m 700 /data
COPY --from=build /opt/relit /opt/relit
ENV HOME=/home/relit PATH=/opt/relit/bin:$PATH
USER 10001:10001

# Both go into the home folder, which must stay writable or numba will not read it.
# On another kind of processor, the kernels are compiled anew as they are needed.
RUN PIP_NO_CACHE_DIR=1 relit models --fetch --compile

WORKDIR /data
VOLUME /data
EXPOSE 8000
# It refuses to start without --tls-cert, or --behind-proxy if something else provides TLS.
ENTRYPOINT ["relit", "serve", "people.db", "--host", "0.0.0.0"]
