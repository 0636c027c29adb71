# `make docker-up` writes the secrets to docker/.env, and starts this. See docs/running.md.
name: polarwatch

x-service: &service
  restart: unless-stopped
  security_opt: [no-new-privileges:true]
  logging:
    driver: local # which rotates

x-addresses: &addresses
  POLARWATCH_BROKER: kafka:9092
  POLARWATCH_NAMESPACE: polarwatch
  POLARWATCH_KAFKA_TLS: "0"
  POLARWATCH_KAFKA_USER: polarwatch
  POLARWATCH_KAFKA_PASSWORD: ${DATABASE_PASSWORD:?run make docker-up}
  POLARWATCH_DATABASE: postgresql://polarwatch:${DATABASE_PASSWORD:?run make docker-up}@database/polarwatch

x-grafana-secrets: &grafana-secrets
  POLARWATCH_GRAFANA_PASSWORD: ${POLARWATCH_GRAFANA_PASSWORD:?run make docker-up}
  POLARWATCH_GRAFANA_CONTACT: ${POLARWATCH_GRAFANA_CONTACT:-}

x-polarwatch: &polarwatch
  <<: *service
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  cap_drop: [ALL]
  environment: *addresses

x-feed: &feed
  <<: *polarwatch
  depends_on:
    worker:
      condition: service_healthy

services:
  kafka:
    <<: *service
    image: apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: CLIENTS://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: CLIENTS://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CLIENTS:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
      # Every user of a Linux host can reach a container's address, even with no published port.
      KAFKA_LISTENER_NAME_CLIENTS_PLAIN_SASL_JAAS_CONFIG: >-
        org.apache.kafka.common.security.plain.PlainLoginModule required username="polarwatch"
        password="${DATABASE_PASSWORD:?run make docker-up}"
        user_polarwatch="${DATABASE_PASSWORD:?run make docker-up}";
      KAFKA_SASL_ENABLED_MECHANISMS: PLAIN
      KAFKA_SASL_MECHANISM_INTER_BROKER_PROTOCOL: PLAIN
      KAFKA_INTER_BROKER_LISTENER_NAME: CLIENTS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1 # with no replica, only the disk outlasts a power cut
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes: [kafka:/var/lib/kafka/data]
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/9092"]
      interval: 10s
      start_period: 2m

  database:
    <<: *service
    image: timescale/timescaledb:2.30.2-pg17
    environment:
      POSTGRES_USER: polarwatch
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?run make docker-up}
      TIMESCALEDB_TELEMETRY: "off"
    shm_size: 256m
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, which stays closed while the image sets a new database up.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=polarwatch]
      interval: 10s
      start_period: 2m

  # Migrates the database, makes Grafana's role and writes Grafana's files.
  setup:
    <<: *polarwatch
    restart: "no"
    command: [sh, -c, polarwatch grafana role && polarwatch grafana write /provisioning]
    environment:
      <<: [*addresses, *grafana-secrets]
      POLARWATCH_GRAFANA_CONTACT_TYPE: ${POLARWATCH_GRAFANA_CONTACT_TYPE:-webhook}
    volumes: [provisioning:/provisioning]
    depends_on:
      database:
        condition: service_healthy

  worker:
    <<: *polarwatch
    command: [polarwatch, worker]
    scale: ${WORKERS:-1}
    environment:
      <<: *addresses
      POLARWATCH_STUDY: /study.toml
      # These are passed on only if they are set.
      POLARWATCH_BACKEND:
      POLARWATCH_NOTIFY:
      POLARWATCH_REGARD:
      POLARWATCH_THREADS:
    volumes:
      - cache:/cache
      - ${STUDY:-../polarwatch/study.toml}:/study.toml:ro
    stop_grace_period: 40s # a worker takes up to 30 to finish its batches
    healthcheck:
      test: [CMD, python, /opt/healthcheck.py]
      interval: 20s
      start_period: 20m # the first start fetches and compiles the models
    depends_on:
      kafka:
        condition: service_healthy
      setup:
        condition: service_completed_successfully

  grafana:
    <<: *service
    image: grafana/grafana:12.4.3
    environment:
      <<: *grafana-secrets
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?run make docker-up}
      GF_SECURITY_SECRET_KEY: ${GRAFANA_SECRET_KEY:?run make docker-up}
      GF_SERVER_ROOT_URL: ${GRAFANA_URL:-http://localhost:${GRAFANA_PORT:-3000}/}
      GF_PATHS_PROVISIONING: /provisioning
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /provisioning/dashboards/polarwatch/polarwatch-overview.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    env_file:
      - path: grafana.env
        required: false
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes: [grafana:/var/lib/grafana, provisioning:/provisioning:ro]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, http://127.0.0.1:3000/api/health]
      interval: 10s
      start_period: 2m
    depends_on:
      setup:
        condition: service_completed_successfully
        restart: true # Grafana reads rules only when it starts

  bluesky:
    <<: *feed
    profiles: [bluesky]
    command: [polarwatch, follow, bluesky]

  third-eye:
    <<: *feed
    profiles: [third-eye]
    command: [polarwatch, follow, third-eye]

  x:
    <<: *feed
    profiles: [x]
    command: [polarwatch, follow, x]
    environment:
      <<: *addresses
      POLARWATCH_X_TOKEN:

volumes:
  cache:
  database:
  grafana:
  kafka:
  provisioning:
