# The images of docker-compose.yml and deploy/kubernetes. Build from the top folder:
#   docker build --file deploy/images/Dockerfile --target server .

FROM caddy:2.11.4-alpine AS proxy
# The copy has no file capability, which would keep it from starting in a container that has dropped them all.
RUN cp /usr/bin/caddy /usr/local/bin/caddy && mkdir /srv/proxy && chown 10001:10001 /srv/proxy
COPY --chmod=644 deploy/images/Caddyfile /etc/caddy/Caddyfile
ENV XDG_DATA_HOME=/srv/proxy XDG_CONFIG_HOME=/srv/proxy
USER 10001:10001
CMD ["caddy", "run", "--config", "/etc/caddy/Caddyfile"]

FROM mambaorg/micromamba:2.3.3 AS micromamba

FROM python:3.11.17-slim-bookworm AS server
# A new volume takes its owner from the folder that it is mounted on.
RUN groupadd --gid 10001 pingless && useradd --uid 10001 --gid 10001 --create-home pingless \
    && install -d -o 10001 -g 10001 /srv/files /srv/secrets /srv/dashboards
COPY tools/requirements.txt /opt/requirements.txt
RUN pip install --no-cache-dir --require-hashes --requirement /opt/requirements.txt
COPY . /source
RUN pip install --no-cache-dir --no-deps --no-build-isolation /source/server && rm -r /source
COPY --chmod=755 deploy/images/make-secrets.sh /usr/local/bin/make-secrets
COPY --chmod=755 deploy/images/claim-folders.sh /usr/local/bin/claim-folders
ENV PINGLESS_GRPC=0.0.0.0:50051 PINGLESS_HTTP=0.0.0.0:8000 PINGLESS_FOLDER=/srv/files/geoip
USER 10001:10001
WORKDIR /srv/files
CMD ["pingless", "serve"]

FROM server AS dashboards
USER root
ENV XDG_CACHE_HOME=/opt/cache PINGLESS_DASHBOARDS_HTTP=0.0.0.0:8088 PINGLESS_STATE=/srv/dashboards/superset
RUN --mount=from=micromamba,source=/bin/micromamba,target=/usr/local/bin/micromamba \
    MAMBA_ROOT_PREFIX=/tmp/mamba UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 pingless dashboards --install \
    && rm -r /tmp/mamba
USER 10001:10001
CMD ["pingless", "dashboards"]
