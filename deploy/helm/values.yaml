# Build the image from deploy/Dockerfile, and push it where the cluster can pull it.
image:
  repository: snapcdc
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Workers share the shards. Those beyond the number of shards stand by.
replicas: 1

# The config file. ${NAME} takes a value from the secret.
config: |
  brokers = kafka:9092

  [stream staff]
  key = id

  # The workers poll a stream that has a source and a schedule:
  # [stream orders]
  # source = ${SHOP_URL}
  # source-table = orders
  # every = 5m

# One more pod, which runs `snapcdc apply` on the same config file. That needs an [apply] section, such as:
#   [apply]
#   topic = {stream}.changes
#   to = ${COPY_URL}
#   table = {stream}
apply:
  enabled: false
  memory: 256MiB
  resources:
    requests:
      cpu: 250m
      memory: 384Mi
    limits:
      memory: 512Mi

# Each entry of the secret is an environment variable, and a file in /etc/snapcdc/secret.
# Name a Secret that exists, or give entries for the chart to make one from.
existingSecret: ""
secret: {}

# The bound on each worker's own memory. Leave room above it for the page cache, which holds the state.
memory: 256MiB
resources:
  requests:
    cpu: 500m
    memory: 512Mi
  limits:
    memory: 1Gi

# A cache that is rebuilt from Kafka if it is lost. It must be a block or local volume, not NFS.
storage:
  size: 10Gi
  className: ""

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile:
    type: RuntimeDefault
serviceAccountName: ""
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
