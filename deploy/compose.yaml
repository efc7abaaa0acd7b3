# This runs the whole stack on one host, with one broker and Temporal's development server. See docs/installing.md.
# Nothing here uses TLS, so ports are published on loopback only.
name: headgate

x-headgate: &headgate
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  volumes: [/tmp]
  stop_grace_period: 30s
  depends_on:
    postgres: {condition: service_healthy}

x-settings: &settings
  HEADGATE_DATABASE_URL: postgres://headgate:${DATABASE_PASSWORD:?put the four secrets in deploy/.env}@postgres:5432/headgate?sslmode=disable
  HEADGATE_ENCRYPTION_KEYS: ${ENCRYPTION_KEYS:?put the four secrets in deploy/.env}
  HEADGATE_ALLOW_NETWORKS: ${ALLOW_NETWORKS:-}
  HEADGATE_KAFKA_BROKERS: kafka:9092
  HEADGATE_KAFKA_TLS: "false"
  HEADGATE_METRICS_LISTEN: 0.0.0.0:9464

services:
  server:
    <<: *headgate
    command: [server]
    environment:
      <<: *settings
      HEADGATE_LISTEN: 0.0.0.0:8080
      HEADGATE_TLS: "false"
      HEADGATE_OPERATOR_KEY: ${OPERATOR_KEY:?put the four secrets in deploy/.env}
      HEADGATE_KAFKA_MECHANISM: PLAIN
      HEADGATE_KAFKA_USER: admin
      HEADGATE_KAFKA_PASSWORD: ${KAFKA_PASSWORD:?put the four secrets in deploy/.env}
      HEADGATE_TENANT_BROKERS: 127.0.0.1:9094
      HEADGATE_TEMPORAL_ADDRESS: temporal:7233
      HEADGATE_TEMPORAL_TLS: "false"
    ports: ["127.0.0.1:8080:8080"]

  worker:
    <<: *headgate
    command: [worker]
    environment: *settings
    deploy: {replicas: 2}

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: headgate
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD}
    volumes: [postgres:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, headgate]
      interval: 2s
      retries: 30

  temporal:
    image: temporalio/temporal:1.7.0
    restart: unless-stopped
    command: [server, start-dev, --headless, --ip=0.0.0.0, --port=7233, --db-filename=/home/temporal/temporal.db]
    volumes: [temporal:/home/temporal]

  kafka:
    image: apache/kafka:4.3.2
    restart: unless-stopped
    command:
      - sh
      - -ec
      - |
        /opt/kafka/bin/kafka-storage.sh format --ignore-formatted --cluster-id aGVhZGdhdGUtY29tcG9zZQ --config /kafka.properties
        exec /opt/kafka/bin/kafka-server-start.sh /kafka.properties
    configs: [{source: kafka.properties, target: /kafka.properties, mode: 0444}]
    volumes: [kafka:/var/lib/kafka/data]
    ports: ["127.0.0.1:9094:9094"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

configs:
  kafka.properties:
    content: |
      process.roles=broker,controller
      node.id=1
      log.dirs=/var/lib/kafka/data
      controller.quorum.voters=1@127.0.0.1:9093
      listeners=INSIDE://0.0.0.0:9092,TENANTS://0.0.0.0:9094,CONTROLLER://127.0.0.1:9093
      advertised.listeners=INSIDE://kafka:9092,TENANTS://127.0.0.1:9094
      listener.security.protocol.map=INSIDE:SASL_PLAINTEXT,TENANTS:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT
      controller.listener.names=CONTROLLER
      inter.broker.listener.name=INSIDE
      sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
      sasl.mechanism.inter.broker.protocol=PLAIN
      sasl.mechanism.controller.protocol=PLAIN
      listener.name.controller.sasl.enabled.mechanisms=PLAIN
      listener.name.controller.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="admin" password="${KAFKA_PASSWORD}" user_admin="${KAFKA_PASSWORD}";
      listener.name.inside.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="admin" password="${KAFKA_PASSWORD}" user_admin="${KAFKA_PASSWORD}";
      listener.name.inside.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
      listener.name.tenants.sasl.enabled.mechanisms=SCRAM-SHA-512
      listener.name.tenants.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
      authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
      super.users=User:admin
      auto.create.topics.enable=false
      metadata.log.max.snapshot.interval.ms=30000
      offsets.topic.num.partitions=4
      offsets.topic.replication.factor=1
      transaction.state.log.num.partitions=4
      transaction.state.log.replication.factor=1
      transaction.state.log.min.isr=1

volumes:
  postgres:
  temporal:
  kafka:
  prometheus:
