image:
  repository: headgate # built from deploy/Dockerfile, and pushed to a registry of yours
  tag: "" # by default the chart's appVersion
  pullSecrets: []

# The name of a Secret with the keys database-url, encryption-keys, operator-key and kafka-password,
# and where they are needed, temporal-api-key and oidc-client-secret. Workers get only the first two.
secret: headgate

# Names of Secrets. One that ends in CA holds ca.crt, and the others tls.crt and tls.key.
certificates:
  api: "" # without it, set server.flags.tls to false and end TLS in front of the Service
  databaseCA: ""
  kafkaCA: ""
  kafkaClient: ""
  temporalCA: ""
  temporalClient: ""

# Flags of both server and worker, without their dashes. See docs/settings.md.
flags:
  kafka-brokers: ""

server:
  replicas: 2
  flags:
    kafka-user: ""
    temporal-address: ""
  service:
    type: ClusterIP
    annotations: {}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  nodeSelector: {}
  tolerations: []

worker:
  replicas: 2
  flags: {}
  resources:
    requests: {cpu: "1", memory: 1Gi}
  nodeSelector: {}
  tolerations: []

podAnnotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "9464"

# For the Prometheus operator.
podMonitor:
  enabled: false
  labels: {}
