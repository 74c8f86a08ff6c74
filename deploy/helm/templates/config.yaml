{{- range $namespace := list .Release.Namespace (include "covey.sandboxNamespace" .) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "covey.name" (list $ "config") }}
  namespace: {{ $namespace }}
  labels:
    {{- include "covey.labels" (list $ "config") | nindent 4 }}
data:
  cluster.json: |
    {{- include "covey.config" $ | nindent 4 }}
---
{{- end }}
{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "covey.metadata" (list . "dashboard") | nindent 2 }}
    {{- toYaml .Values.dashboard.labels | nindent 4 }}
data:
  covey.json: {{ .Files.Get "grafana/covey.json" | quote }}
{{- end }}
