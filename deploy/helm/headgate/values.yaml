image:
  repository: headgate # Build it from deploy/Dockerfile, and push it to your own registry.
  tag: "" # The default is the chart's appVersion.
  pullSecrets: []

# The name of a Secret with the keys database-url, encryption-keys, operator-key and kafka-password.
# Add temporal-api-key and oidc-client-secret if you use them. Workers get only the first two keys.
secret: headgate

# The names of Secrets that hold certificates. For a setting that ends in CA, the Secret must have ca.crt.
# For the others, it must have tls.crt and tls.key.
certificates:
  api: "" # If you leave this empty, set server.flags.tls to false and terminate TLS in front of the Service.
  databaseCA: ""
  kafkaCA: ""
  kafkaClient: ""
  temporalCA: ""
  temporalClient: ""

# Flags for both servers and workers, named without their leading dashes. See docs/settings.md.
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

# Enable this if you use the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}
