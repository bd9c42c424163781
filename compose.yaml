# SGM with each process in a container of its own. docs/guides/deploy.md shows how to write its .env file.
name: sgm

x-sgm: &sgm
  build:
    context: .
    args:
      TORCH_INDEX_URL: ${TORCH_INDEX_URL:-}
  restart: unless-stopped
  environment: &environment
    DATABASE_URL: postgresql://sgm:${SERVER_PASSWORD:?}@postgres:5432/sgm
    REDIS_URL: redis://:${REDIS_PASSWORD:?}@redis:6379/0
    SGM_SECRET_KEY: ${SGM_SECRET_KEY:?}
    SGM_OLD_SECRET_KEYS: ${SGM_OLD_SECRET_KEYS:-}
    SGM_LEDGER: /home/sgm/ledger
    SGM_METRICS_TOKEN: ${SGM_METRICS_TOKEN:?}
    SGM_PUBLIC_URL: ${SGM_PUBLIC_URL:-}
    # A proxy on the host arrives from Docker's gateway, a private address. Only the host can reach the port below.
    SGM_TRUSTED_PROXIES: ${SGM_TRUSTED_PROXIES:-127.0.0.1,::1,10.0.0.0/8,172.16.0.0/12,192.168.0.0/16}
    SGM_OIDC_ISSUER: ${SGM_OIDC_ISSUER:-}
    SGM_OIDC_CLIENT_ID: ${SGM_OIDC_CLIENT_ID:-}
    SGM_OIDC_CLIENT_SECRET: ${SGM_OIDC_CLIENT_SECRET:-}
    SGM_OIDC_SCOPES: ${SGM_OIDC_SCOPES:-}
    SGM_OIDC_GROUPS_CLAIM: ${SGM_OIDC_GROUPS_CLAIM:-}
    SGM_OIDC_SIGN_IN_DAYS: ${SGM_OIDC_SIGN_IN_DAYS:-}
    SGM_PREPARED_STATEMENTS: "true"
  volumes:
    - models:/home/sgm/cache
    - ledger:/home/sgm/ledger
  depends_on:
    setup:
      condition: service_completed_successfully
    redis:
      condition: service_started

services:
  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    command: postgres -c shared_buffers=256MB -c autovacuum_naptime=10s -c log_error_verbosity=terse
    environment:
      POSTGRES_PASSWORD: ${SUPERUSER_PASSWORD:?}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: pg_isready --host 127.0.0.1
      interval: 2s
      retries: 60

  redis:
    image: redis:8
    restart: unless-stopped
    command: ["redis-server", "--save", "", "--requirepass", "${REDIS_PASSWORD:?}"]

  # Only this container, which runs once for each start, holds the privileged passwords.
  setup:
    <<: *sgm
    restart: "no"
    entrypoint: ["sh", "-c", "sgm provision && sgm migrate && sgm bootstrap && sgm model prepare"]
    environment:
      <<: *environment
      SGM_SUPERUSER_DATABASE_URL: postgresql://postgres:${SUPERUSER_PASSWORD:?}@postgres:5432/postgres
      SGM_OWNER_DATABASE_URL: postgresql://sgm_owner:${OWNER_PASSWORD:?}@postgres:5432/sgm
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *sgm
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]

  worker:
    <<: *sgm
    command: worker

  beat:
    <<: *sgm
    command: beat

volumes:
  postgres:
  models:
  ledger:
