# sark and its database on one machine, with Docker sandboxes. docs/deploy.md has the steps:
#
#   scripts/new-env.sh      # then put a model key in .env
#   docker compose up -d --wait
name: sark

services:
  sark:
    build:
      context: .
      args: [GO_IMAGE, BASE_IMAGE]
    env_file: ${SARK_ENV_FILE:-.env}
    environment:
      DATABASE_URL: postgres://sark@postgres/sark?sslmode=disable
      PGPASSWORD: ${POSTGRES_PASSWORD:?run scripts/new-env.sh}
      PUBLIC_URL: ${PUBLIC_URL:-http://127.0.0.1:${SARK_PORT:-8787}}
      # These describe the container, whatever .env says.
      LISTEN_ADDR: 0.0.0.0:${SARK_PORT:-8787}
      SARK_DATA_DIR: /var/lib/sark
      DOCKER_HOST: unix:///var/run/docker.sock
    ports:
      # The same port inside, so that PUBLIC_URL works there too.
      - 127.0.0.1:${SARK_PORT:-8787}:${SARK_PORT:-8787}
    volumes:
      - data:/var/lib/sark
      # The files that settings name: profiles, and a GitHub App's key.
      - ${SARK_CONFIG_DIR:-./config}:/etc/sark:ro
      # Whoever holds this socket is root on the host: see docs/security.md. No sandbox gets it.
      - /var/run/docker.sock:/var/run/docker.sock
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    # For sandboxes' files, which another user owns.
    cap_add: [CHOWN, DAC_OVERRIDE, FOWNER, FSETID]
    security_opt: ["no-new-privileges:true"]
    depends_on:
      postgres: { condition: service_healthy }
      sandbox: { condition: service_completed_successfully }
    restart: unless-stopped
    stop_grace_period: 30s
    logging: &logging
      driver: local

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17-bookworm}
    environment:
      POSTGRES_USER: sark
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run scripts/new-env.sh}
    volumes:
      - postgres:/var/lib/postgresql/data
    shm_size: 256m
    healthcheck:
      # Over TCP, which is closed while a new database is being set up.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, sark]
      interval: 2s
      start_period: 60s
    restart: unless-stopped
    logging: *logging

  # This only builds the default sandbox image, and exits. sark starts the sandboxes itself.
  sandbox:
    image: sark-sandbox:${SARK_SANDBOX_TAG:-latest}
    build:
      context: .
      dockerfile: sandbox.Dockerfile
      args: [NODE_IMAGE]
    pull_policy: never
    command: ["true"]
    network_mode: none

volumes:
  data:
  postgres:
