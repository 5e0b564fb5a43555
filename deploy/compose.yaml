# One server: CropScout in one process, with PostgreSQL and an object store.
#   scripts/make-secrets compose > deploy/.env && docker compose -f deploy/compose.yaml up -d
name: cropscout

services:
  cropscout:
    build: ..
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 60s
    ports: ["127.0.0.1:8000:8000"]  # put a TLS proxy in front
    volumes: [/tmp]  # uploads are spooled here, so not in memory
    environment:
      CROPSCOUT_ADMIN_KEY: ${ADMIN_KEY:?run scripts/make-secrets}
      CROPSCOUT_METRICS_TOKEN: ${METRICS_TOKEN:?run scripts/make-secrets}
      CROPSCOUT_DATABASE_URL: ${DATABASE_URL:?run scripts/make-secrets}
      CROPSCOUT_S3_ENDPOINT: http://objects:9000
      CROPSCOUT_S3_ACCESS_KEY: ${S3_ACCESS_KEY:?run scripts/make-secrets}
      CROPSCOUT_S3_SECRET_KEY: ${S3_SECRET_KEY:?run scripts/make-secrets}
      CROPSCOUT_TIMEZONE: ${TIMEZONE:-UTC}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
    depends_on:
      postgres: {condition: service_healthy}
      objects: {condition: service_started}

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: cropscout
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run scripts/make-secrets}
    volumes: [postgres:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1]
      interval: 5s

  objects:
    image: pgsty/silo:RELEASE.2026-10-26T00-00-00Z
    restart: unless-stopped
    command: [server, /data]
    environment:
      MINIO_ROOT_USER: ${S3_ACCESS_KEY}
      MINIO_ROOT_PASSWORD: ${S3_SECRET_KEY}
      MINIO_UPDATE: "off"
      MINIO_CALLHOME_ENABLE: "off"
      MINIO_BROWSER: "off"
    volumes: [objects:/data]

volumes:
  postgres:
  objects:
