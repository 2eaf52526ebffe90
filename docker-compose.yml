# MongoDB, the scheduler and the dashboard. docs/automation.md says how to start them.
name: tweet-archive

x-archive: &archive
  build: .
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-writer: &writer
  ARCHIVE_MONGO_URI: mongodb://writer:${MONGO_WRITER_PASSWORD:?set it in .env}@mongo/tweet_archive

x-health: &health
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 30s

services:
  mongo:
    image: mongo:8.0
    command: [--setParameter=internalQueryFrameworkControl=forceClassicEngine] # faster at our grouping queries
    restart: unless-stopped
    environment:
      MONGO_INITDB_ROOT_USERNAME: root
      MONGO_INITDB_ROOT_PASSWORD: ${MONGO_ROOT_PASSWORD:?set it in .env}
      MONGO_WRITER_PASSWORD: ${MONGO_WRITER_PASSWORD:?set it in .env}
      MONGO_ANALYST_PASSWORD: ${MONGO_ANALYST_PASSWORD:?set it in .env}
      GLIBC_TUNABLES: glibc.pthread.rseq=1 # without it, MongoDB 8 crashes on Linux 6.19 to 7.0.13
    ports: ["127.0.0.1:${MONGO_PORT:-27017}:27017"]
    volumes:
      - mongo:/data/db
      - mongo-config:/data/configdb
      - ./mongo-init:/docker-entrypoint-initdb.d:ro
    healthcheck:
      <<: *health
      # By its name on the network: during its first start, the server answers only on localhost.
      test: [CMD, mongosh, --quiet, mongo/tweet_archive, --eval, 'db.auth("analyst", process.env.MONGO_ANALYST_PASSWORD)']

  scheduler:
    <<: *archive
    command: [schedule]
    depends_on:
      mongo: {condition: service_healthy}
    environment:
      <<: *writer
      KAFKA_BROKERS: ${KAFKA_BROKERS:-kafka:19092}
      PGPASSWORD: ${POSTGRES_PASSWORD:-}
      # Passed on from .env if they are there.
      X_BEARER_TOKEN:
      MASTODON_ACCESS_TOKEN:
      SLACK_WEBHOOK_URL:
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
      AWS_DEFAULT_REGION:
    volumes:
      - archive:/archive
      - type: bind
        source: ${ARCHIVE_TOML:-./examples/compose.toml}
        target: /archive/archive.toml
        read_only: true
        bind: {create_host_path: false}
    stop_grace_period: 1m
    healthcheck:
      <<: *health
      # A running scheduler holds this lock.
      test: [CMD-SHELL, 'flock -n -E 9 "$$ARCHIVE_DIR/state/schedule.lock" true; test $$? = 9']

  dashboard:
    <<: *archive
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    depends_on:
      scheduler: {condition: service_healthy}
    environment:
      <<: *writer # because it stores the sentiment and words of new posts
      ARCHIVE_TOKEN: ${ARCHIVE_TOKEN:?set it in .env}
    ports: ["127.0.0.1:${DASHBOARD_PORT:-8000}:8000"]
    volumes: ["archive:/archive:ro"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health')"]

  postgres:
    profiles: [postgres]
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: archive
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-} # the image refuses to start without one
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, archive]

  kafka:
    profiles: [kafka]
    image: apache/kafka:4.0.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *health
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]

volumes:
  archive:
  mongo:
  mongo-config:
  postgres:
  kafka:
