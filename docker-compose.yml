# A public study on one machine: docs/reference/deployment.md.
#
#   deploy/setup.sh
#   docker compose up --build --wait
#   docker compose logs server dashboards    # the link for volunteers, and the dashboards' password
name: pingless

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

x-build: &build
  context: .
  dockerfile: deploy/images/Dockerfile

x-pingless: &pingless
  <<: *confined
  user: "10001:10001"
  init: true
  stop_grace_period: 30s
  networks: [inside, outbound]
  dns_search: &no_search ["."]
  # The variables there are flags of `pingless`.
  env_file:
    - {path: .env, required: false}

x-database: &database
  PINGLESS_DATABASE_URL: postgresql://pingless@database:5432/pingless
  PGPASSFILE: /srv/secrets/pgpass

x-health: &health
  interval: 15s
  timeout: 10s
  start_period: 10m
  start_interval: 2s

x-once: &once
  <<: *confined
  build: {<<: *build, target: server}
  restart: "no"
  network_mode: none

# Folders of the host, so that they outlive the database and `docker compose down --volumes`.
x-ledger: &ledger ${PINGLESS_SAFE_FOLDER:-./deploy/study}/ledger:/srv/ledger:z
x-backups: &backups ${PINGLESS_SAFE_FOLDER:-./deploy/study}/backups:/srv/backups:z

services:
  secrets:
    <<: *once
    command: [make-secrets]
    user: "10001:10001"
    volumes: ["secrets:/srv/secrets"]

  folders:
    <<: *once
    command: [claim-folders]
    user: "0:0"
    cap_add: [CHOWN, DAC_OVERRIDE, FOWNER]
    volumes: [*ledger, *backups, "files:/srv/files"]

  geoip:
    <<: *pingless
    build: {<<: *build, target: server}
    command: [pingless, geoip, update, --repeat]
    environment: &geoip
      PINGLESS_GEOIP: ${PINGLESS_GEOIP:-geoip/asn.mmdb:geoip/country.mmdb}
    networks: [outbound]
    volumes: ["files:/srv/files", &study "./deploy/study:/study:ro,z"]
    # Only the first start waits for a download.
    healthcheck:
      <<: *health
      start_period: 3m
      test: IFS=:; ls -L $$PINGLESS_GEOIP

  database:
    <<: *confined
    image: timescale/timescaledb:2.31.0-pg17-oss
    command:
      - postgres
      - --shared_preload_libraries=timescaledb
      - --timescaledb.license=apache
      - --timescaledb.telemetry_level=off
      - --timescaledb.max_background_workers=0
      - --max_connections=100
      - --max_locks_per_transaction=256
      # A container's /dev/shm is too small for parallel queries.
      - --dynamic_shared_memory_type=mmap
      # An error's details would quote volunteers' rows.
      - --log_error_verbosity=terse
      - --log_min_error_statement=panic
    environment:
      POSTGRES_USER: pingless
      POSTGRES_PASSWORD_FILE: /srv/secrets/password
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C --data-checksums
      # The image tunes a new volume as if the database had the machine to itself.
      TS_TUNE_MEMORY: ${PINGLESS_DATABASE_MEMORY:-2GB}
    # The image's own user, in the group that may read the password.
    user: "70:70"
    group_add: ["10001"]
    stop_grace_period: 2m
    networks: [inside]
    volumes: ["database:/var/lib/postgresql/data", "secrets:/srv/secrets:ro"]
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host=127.0.0.1, --username=pingless]

  server:
    <<: *pingless
    build: {<<: *build, target: server}
    command: [pingless, serve]
    environment:
      <<: [*database, *geoip]
      PINGLESS_SETTINGS: ${PINGLESS_SETTINGS:?run deploy/setup.sh first, which writes the settings of this study}
      PINGLESS_PUBLIC_URL: https://${PINGLESS_HOST:?run deploy/setup.sh first, which writes the settings of this study}
      PINGLESS_TRUSTED_PROXY: &subnet ${PINGLESS_SUBNET:-10.213.47.0/26}
      PINGLESS_LEDGER: /srv/ledger/withdrawals.ledger
      PINGLESS_BACKUPS: /srv/backups
      # The server may not read it, and only asks how much room is left.
      PINGLESS_DATABASE_DISK: /srv/database
    volumes:
      - files:/srv/files
      - secrets:/srv/secrets:ro
      - database:/srv/database:ro
      - *study
      - *ledger
      - *backups
    depends_on:
      database: {condition: service_healthy}
      folders: {condition: service_completed_successfully}
      geoip: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: python -c "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/readyz')"

  dashboards:
    <<: *pingless
    build: {<<: *build, target: dashboards}
    command: [pingless, dashboards]
    environment: {<<: *database, PINGLESS_NOTIFY: ""}
    # They show raw records, so only this machine may call them.
    ports: ["127.0.0.1:8088:8088"]
    volumes: ["dashboards:/srv/dashboards", "files:/srv/files:ro", "secrets:/srv/secrets:ro"]
    depends_on:
      server: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: python -c "import urllib.request as web; web.urlopen('http://127.0.0.1:8088/health')"

  proxy:
    <<: *confined
    build: {<<: *build, target: proxy}
    command: [caddy, run, --config, /etc/caddy/Caddyfile]
    environment:
      PINGLESS_HOST: ${PINGLESS_HOST:-}
    user: "10001:10001"
    sysctls: {net.ipv4.ip_unprivileged_port_start: 0}
    stop_grace_period: 15s
    ports: ["80:80", "443:443"]
    networks: [public, inside]
    # While a service is down, its name must not be completed to that of some other machine.
    dns_search: *no_search
    volumes: ["certificates:/srv/proxy"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:2020/"]

networks:
  # Without IPv6 here, Docker would relay IPv6 callers from an address of its own, and they would have no ISP.
  public:
    enable_ipv6: true
  inside:
    internal: true
    ipam:
      config: [{subnet: *subnet}]
  # For look-up files, notifications, an archive in an object store, and the dashboards' port.
  outbound: {}

volumes:
  certificates: {}
  dashboards: {}
  database: {}
  files: {}
  secrets: {}
