# For trying preheatd: docker compose -f deploy/compose.yaml up --build
# The status page is then at http://127.0.0.1:9464.
name: preheatd

x-preheatd: &preheatd
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  read_only: true
  environment:
    PREHEATD_POSTGRES_URL: postgres://postgres:example@postgres/postgres?sslmode=disable
    PREHEATD_REDIS_URL: redis://redis:6379

services:
  postgres:
    image: postgres:17
    command: [postgres, -c, wal_level=logical]
    environment:
      POSTGRES_PASSWORD: example
    healthcheck:
      # Over TCP, which the image's first, temporary server does not offer.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 1s
      retries: 60

  redis:
    image: redis:8

  migrate:
    <<: *preheatd
    command: [migrate]
    depends_on:
      postgres: {condition: service_healthy}

  seed:
    image: postgres:17
    command: [psql, "postgres://postgres:example@postgres/postgres", --set=ON_ERROR_STOP=1, --file=/seed.sql]
    volumes: ["./compose-seed.sql:/seed.sql:ro"]
    depends_on:
      migrate: {condition: service_completed_successfully}

  preheatd:
    <<: *preheatd
    command: [run, "--listen=:9464"]
    ports: ["127.0.0.1:9464:9464"]
    depends_on:
      redis: {condition: service_started}
      seed: {condition: service_completed_successfully}
