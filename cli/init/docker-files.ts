import { SERVER_SETTINGS } from '../../workers/dev-server/settings.js';

const DOCKERFILE = `# The full image has git and a compiler, which installing may need. Temporal's SDK needs glibc, so not Alpine.
FROM node:22-bookworm AS packages
WORKDIR /app
COPY package.json package-lock.json *.tgz ./
RUN npm ci --omit=dev

FROM node:22-bookworm-slim
# A worker checks Temporal's TLS certificate against the system's authorities.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
ENV NODE_ENV=production
WORKDIR /app
COPY --from=packages /app/node_modules node_modules
COPY --chown=node:node . .
USER node
# No shell and no npx in between, so that SIGTERM reaches Perdure and it drains.
ENTRYPOINT ["/app/node_modules/.bin/perdure"]
CMD ["worker"]
`;

const DOCKERIGNORE = `.git
**/.env
**/.env.*
**/.npmrc
**/.perdure
**/node_modules
`;

const readyAt = (port: number) =>
  `[CMD, node, -e, "fetch('http://127.0.0.1:${port}/readyz').then((reply) => process.exit(reply.ok ? 0 : 1))"]`;

const COMPOSE = `# PostgreSQL, Temporal, an API and a worker on one machine: docker compose up --build

x-environment: &environment
  PERDURE_DATABASE_URL: postgres://perdure:\${DOCKER_POSTGRES_PASSWORD:?set it in .env}@postgres:5432/perdure
  PERDURE_API_KEY: \${DOCKER_API_KEY:?set it in .env}
  PERDURE_AUTO_MIGRATE: 'false'
  TEMPORAL_ADDRESS: temporal:7233

x-perdure: &perdure
  build: .
  init: true
  env_file: .env # Your models' keys.
  environment: *environment

services:
  postgres:
    image: pgvector/pgvector:pg17 # PostgreSQL, with the extension that semantic recall needs.
    restart: unless-stopped
    environment:
      POSTGRES_USER: perdure
      POSTGRES_PASSWORD: \${DOCKER_POSTGRES_PASSWORD:?set it in .env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=perdure]
      interval: 2s
      retries: 30

  # Temporal's dev server, on a file. For production, point TEMPORAL_ADDRESS at a cluster or at Temporal Cloud.
  temporal:
    image: temporalio/temporal:1.7.2
    restart: unless-stopped
    command:
      - server
      - start-dev
      - --ip=0.0.0.0
      - --port=7233
      - --ui-port=8233
      - --db-filename=/home/temporal/temporal.db
${SERVER_SETTINGS.map((flag) => `      - ${flag}`).join('\n')}
    ports: ['127.0.0.1:8233:8233'] # Its Web UI, which asks for no credentials.
    volumes: [temporal:/home/temporal]
    healthcheck:
      test: [CMD, temporal, operator, namespace, describe, --namespace=default, --address=127.0.0.1:7233]
      interval: 2s
      retries: 30

  migrate:
    <<: *perdure
    command: [migrate]
    depends_on:
      postgres: { condition: service_healthy }

  api:
    <<: *perdure
    command: [api, --host=0.0.0.0, --port=3000]
    restart: unless-stopped
    ports: ['127.0.0.1:3000:3000']
    depends_on:
      migrate: { condition: service_completed_successfully }
    healthcheck:
      test: ${readyAt(3000)}
      interval: 10s
      start_period: 30s

  worker:
    <<: *perdure
    command: [worker]
    restart: unless-stopped
    stop_grace_period: 90s # Your longest tool timeout, plus 30 s.
    environment:
      <<: *environment
      PERDURE_METRICS_PORT: '9464'
    depends_on:
      migrate: { condition: service_completed_successfully }
      temporal: { condition: service_healthy }
    healthcheck:
      test: ${readyAt(9464)}
      interval: 10s
      start_period: 30s

volumes:
  postgres:
  temporal:
`;

/** What `perdure init --docker` writes, by name. */
export const DOCKER_FILES = {
  Dockerfile: DOCKERFILE,
  '.dockerignore': DOCKERIGNORE,
  'compose.yaml': COMPOSE,
};

/** The variables that the Compose file reads from .env. Only it reads them, so `perdure dev` goes on needing no key. */
export const DOCKER_SECRETS = ['DOCKER_POSTGRES_PASSWORD', 'DOCKER_API_KEY'];

/** A config's option, without which an API refuses to listen in a container. */
export const DOCKER_AUTH = `auth: process.env.PERDURE_API_KEY
    ? { apiKeys: [{ key: process.env.PERDURE_API_KEY, principal: { id: 'admin', roles: ['operator'] } }] }
    : undefined,`;
