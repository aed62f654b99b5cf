# A playground, not a production set-up: one broker, no TLS, and a password that anyone can read.
#   source -> table stock -> snapcdc -> topic stock.changes -> apply -> table stock_copy
x-snapcdc: &snapcdc
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  read_only: true
  restart: unless-stopped
  environment: &environment
    SNAPCDC_BROKERS: kafka:9092
    PGHOST: postgres
    PGUSER: postgres
    PGPASSWORD: playground
  depends_on:
    kafka:
      condition: service_healthy
    postgres:
      condition: service_healthy

services:
  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:9092,OUTSIDE://:9094,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,OUTSIDE://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports:
      - 127.0.0.1:9092:9094
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --list
      interval: 10s
      retries: 12

  postgres:
    image: postgres:17
    environment:
      POSTGRES_PASSWORD: playground
    healthcheck:
      test: pg_isready --host 127.0.0.1
      interval: 2s
      retries: 60

  source:
    image: postgres:17
    entrypoint: [bash, /source.sh]
    init: true
    restart: unless-stopped
    environment: *environment
    depends_on:
      postgres:
        condition: service_healthy
    volumes:
      - ./source.sh:/source.sh:ro

  snapcdc:
    <<: *snapcdc
    command: [run, --source, "postgresql:///", --tables, stock, --every, 10s, --keep, rows, --state, state, --http, ":9464"]
    ports:
      - 127.0.0.1:9464:9464

  apply:
    <<: *snapcdc
    command: [apply, --topic, stock.changes, --to, "postgresql:///", --table, stock_copy]
