{{- range $role := list "gateway" "worker" "host" }}
{{- $values := get $.Values $role }}
apiVersion: apps/v1
kind: {{ eq $role "host" | ternary "StatefulSet" "Deployment" }}
metadata:
  {{- include "covey.metadata" (list $ $role) | nindent 2 }}
spec:
  {{- if not $values.autoscaling.enabled }}
  replicas: {{ $values.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "covey.selector" (list $ $role) | nindent 6 }}
  template:
    {{- include "covey.pod" (list $ $role) | trim | nindent 4 }}
  {{- if eq $role "host" }}
  # Callers dial the address that a host announces, so no Service has this name.
  serviceName: {{ include "covey.name" (list $ $role) }}
  podManagementPolicy: Parallel
  # A volume holds only what the bucket has too.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $values.storage.className }}
        storageClassName: {{ . }}
        {{- end }}
        resources:
          requests:
            storage: {{ $values.storage.size }}
  {{- else }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  {{- end }}
---
{{- end }}
apiVersion: v1
kind: Service
metadata:
  {{- include "covey.metadata" (list . "gateway") | nindent 2 }}
  annotations: {{ toJson .Values.gateway.service.annotations }}
spec:
  type: {{ .Values.gateway.service.type }}
  selector:
    {{- include "covey.selector" (list . "gateway") | nindent 4 }}
  ports:
    - name: api
      port: {{ .Values.gateway.service.port }}
      targetPort: api
      appProtocol: {{ .Values.gateway.tls.plaintext | ternary "kubernetes.io/h2c" "https" }}
---
{{- $pod := include "covey.pod" (list . "migrate") | trim }}
# Not a hook: new pods stay unready until it has run, and a trial's database comes with the same
# install. A Job cannot be changed, so each new pod template gets a new name.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "covey.name" (list . "migrate") }}-{{ sha256sum $pod | trunc 8 }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "covey.labels" (list . "migrate") | nindent 4 }}
spec:
  backoffLimit: 20
  template:
    {{- $pod | nindent 4 }}
