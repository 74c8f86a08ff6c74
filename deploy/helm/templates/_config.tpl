{{/* The one file of every role. It names secrets and holds none. */}}
{{- define "covey.config" -}}
{{ mustMergeOverwrite (include "covey.ownConfig" . | fromYaml) (deepCopy .Values.config) | toPrettyJson }}
{{- end }}

{{- define "covey.ownConfig" -}}
postgres: "{env:COVEY_POSTGRES}"
redis: "{env:COVEY_REDIS}"
temporal:
  namespace: {{ .Values.temporal.namespace | quote }}
  {{- if .Values.trial.enabled }}
  address: {{ include "covey.trialHost" (list . "temporal") }}:7233
  {{- else }}
  address: {{ required "set temporal.address, or use values-trial.yaml" .Values.temporal.address | quote }}
  {{- end }}
  {{- if .Values.temporal.apiKeySecret }}
  api_key: "{env:COVEY_TEMPORAL_KEY}"
  {{- end }}
  {{- if .Values.temporal.tlsSecret }}
  tls: {{ include "covey.tlsFiles" "temporal-tls" }}
  {{- end }}
{{- if .Values.trial.enabled }}
bucket: s3://covey?endpoint=http://{{ include "covey.trialHost" (list . "bucket") }}:8333&use_path_style=true&region=us-east-1&response_checksum_validation=when_required
{{- else }}
bucket: {{ required "set bucket.url, or use values-trial.yaml" .Values.bucket.url | quote }}
{{- end }}
internal_tls: {{ include "covey.tlsFiles" "internal-tls" }}
gateway:
  listen: ":7400"
  {{- if .Values.gateway.tls.plaintext }}
  plaintext: true
  {{- else if or .Values.gateway.tls.existingSecret .Values.trial.enabled }}
  tls: {cert: /etc/covey/tls/tls.crt, key: /etc/covey/tls/tls.key}
  {{- else }}
  {{- fail "set gateway.tls.existingSecret, or gateway.tls.plaintext behind a proxy that ends TLS" }}
  {{- end }}
{{- if .Values.trial.enabled }}
tenants:
  trial: {admin_token_file: /etc/covey/admin/token}
{{- end }}
host:
  listen: ":7401"
  advertise: "{env:POD_IP}:7401"
  dir: /var/lib/covey
sandbox:
  backend: kubernetes
ops:
  listen: ":7402"
drain_seconds: {{ .Values.drainSeconds }}
{{- end }}

{{- define "covey.tlsFiles" -}}
{ca: /etc/covey/{{ . }}/ca.crt, cert: /etc/covey/{{ . }}/tls.crt, key: /etc/covey/{{ . }}/tls.key}
{{- end }}

{{- define "covey.trialHost" -}}
{{ include "covey.name" . }}.{{ (first .).Release.Namespace }}.svc
{{- end }}
