# docs/helm.md explains these. A secret that hosts use must be in the sandbox namespace.

image:
  # Where you pushed the two images of deploy/Dockerfile.
  registry: ""
  name: covey
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # [{name: SECRET}], in both namespaces. The kubelet alone reads them.
  pullSecrets: []

# Merged over the server's file (docs/cluster.md): tenants, OIDC, accounts, sandbox settings.
# Write a secret as {env:NAME} or {file:/etc/covey/secrets/SECRET/KEY}, and give it to its role below.
config: {}

# These secrets hold a URL under the key "url". Redis's must be in both namespaces.
postgres:
  existingSecret: ""
redis:
  existingSecret: ""

temporal:
  address: ""
  namespace: covey
  # With the key "api-key".
  apiKeySecret: ""
  # With ca.crt, tls.crt and tls.key, for mutual TLS.
  tlsSecret: ""

bucket:
  # s3://, gs:// or azblob://.
  url: ""
  # Its keys become the hosts' variables, such as AWS_ACCESS_KEY_ID. Leave it empty for workload identity.
  existingSecret: ""

internalTLS:
  # With ca.crt, tls.crt and tls.key for the name covey-internal, in both namespaces.
  # If it is empty, the chart makes one, and keeps it over upgrades.
  existingSecret: ""

# How long running calls get to finish when a pod is told to stop.
drainSeconds: 60

gateway:
  replicas: 2
  maxUnavailable: 1
  autoscaling: &autoscaling
    enabled: false
    maxReplicas: 10
    metrics:
      - type: Resource
        resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}
  # As in a container's spec.
  env: []
  envFrom: []
  # Secrets to mount at /etc/covey/secrets/SECRET.
  secretFiles: []
  serviceAccountAnnotations: {}
  nodeSelector: {}
  tolerations: []
  tls:
    # With tls.crt and tls.key.
    existingSecret: ""
    # Only behind a proxy that ends TLS.
    plaintext: false
  service:
    type: ClusterIP
    port: 443
    annotations: {}

worker:
  replicas: 2
  maxUnavailable: 1
  autoscaling: *autoscaling
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 4Gi}
  env: []
  envFrom: []
  secretFiles: []
  serviceAccountAnnotations: {}
  nodeSelector: {}
  tolerations: []

# A host's sandboxes run on its node, with its tolerations.
host:
  replicas: 2
  maxUnavailable: 1
  autoscaling: *autoscaling
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 8Gi}
  env: []
  envFrom: []
  secretFiles: []
  serviceAccountAnnotations: {}
  nodeSelector: {}
  tolerations: []
  # A block volume, such as ext4 or XFS. Kubernetes cannot change these two after the install.
  storage:
    size: 100Gi
    className: ""

sandbox:
  # The default is the release's namespace and "-sandboxes".
  namespace: ""
  createNamespace: true
  # A whole name. The default is covey-sandbox, with Covey's registry and tag.
  image: ""
  # Patterns for the whole names of the other images that jobs may use. "*" does not match a "/".
  allowedImages: []
  runtimeClassName: ""
  # Running pods of the default image that each host keeps ready.
  warm: 4
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {cpu: "2", memory: 4Gi, ephemeral-storage: 10Gi}
  # It must allow mounts, which the runtimes' default profile does not.
  appArmorProfile:
    type: Unconfined
  # Bounds the pods that hosts may make. Installing it takes cluster-wide rights.
  admissionPolicy: true

networkPolicy:
  enabled: true
  # Peers, as in a NetworkPolicy. With none, anyone may reach the gateway, and nobody the metrics.
  gatewayFrom: []
  metricsFrom: []

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# One pod each of Temporal, PostgreSQL, Redis and an S3 store. See values-trial.yaml.
trial:
  enabled: false
  storageSize: 10Gi
  images:
    temporal: temporalio/temporal:1.7.0
    postgres: postgres:18
    redis: redis:8
    bucket: chrislusf/seaweedfs:4.18
