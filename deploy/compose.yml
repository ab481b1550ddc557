# Warpwatch with PostgreSQL. From the repository's root, where `warpwatch setup` wrote .env:
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" >> .env
#   docker compose --env-file .env -f deploy/compose.yml up --build --detach
name: warpwatch

services:
  warpwatch:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    env_file: ../.env
    environment:
      DATABASE_URL: postgresql://warpwatch:${POSTGRES_PASSWORD:?add POSTGRES_PASSWORD to .env}@postgres/warpwatch
      HOST: 0.0.0.0
      PORT: "8080"
    ports:
      - 127.0.0.1:8080:8080  # for a proxy on this machine, which adds TLS
    depends_on:
      postgres:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 30s
    init: true
    read_only: true
    volumes:
      - /tmp  # on disk: artifacts are spooled here
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: warpwatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?add POSTGRES_PASSWORD to .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the server that initialises the volume does not listen on.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, warpwatch]
      interval: 5s
      retries: 12
    restart: unless-stopped
    shm_size: 256mb

volumes:
  postgres:
