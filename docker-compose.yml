# Kafka, Redis and Earsight's three roles. Every published port is on 127.0.0.1.
name: earsight

x-earsight: &earsight
  build: { context: ., dockerfile: infra/Dockerfile }
  environment:
    EARSIGHT_KAFKA: kafka:19092
    EARSIGHT_REDIS: redis://redis:6379
  depends_on:
    kafka: { condition: service_healthy }
    redis: { condition: service_healthy }
  volumes: ["earsight:/data"]
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  healthcheck:
    test: [CMD, earsight, status]
    interval: 60s
    timeout: 30s
    start_period: 30s

services:
  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 15s
      start_period: 60s

  redis:
    image: redis:8
    command: [redis-server, /etc/redis/redis.conf, --protected-mode, "no"]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data", "./infra/redis/redis.conf:/etc/redis/redis.conf:ro"]
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 5m

  gateway:
    <<: *earsight
    command: [gateway, --host, 0.0.0.0, --port, "8420"]
    ports: ["127.0.0.1:8420:8420"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8420/healthz')"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *earsight
    command: [worker]
    deploy: { replicas: 2 }

  trainer:
    <<: *earsight
    command: [trainer]

volumes:
  earsight:
  kafka:
  redis:
