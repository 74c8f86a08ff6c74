# A whole Covey for a trial, with its own Temporal, PostgreSQL, Redis and bucket. None of those is
# replicated or backed up. docs/helm.md says how to add a model and log in.
trial:
  enabled: true
gateway:
  replicas: 1
worker:
  replicas: 1
host:
  replicas: 1
  storage:
    size: 20Gi
sandbox:
  warm: 2
