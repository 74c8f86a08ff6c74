{{- define "covey.peer" -}}
- namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: {{ include "covey.namespace" . }}
  podSelector:
    matchLabels:
      {{- include "covey.selector" . | nindent 6 }}
{{- end }}

{{/* The beginning of a component's policy. */}}
{{- define "covey.networkPolicy" -}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "covey.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "covey.selector" . | nindent 6 }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- range $role := list "gateway" "worker" "host" "migrate" }}
{{ include "covey.networkPolicy" (list $ $role) }}
  policyTypes: [Ingress]
  ingress:
    {{- with $.Values.networkPolicy.metricsFrom }}
    - ports: [{port: 7402}]
      from: {{ toJson . }}
    {{- end }}
    {{- if eq $role "gateway" }}
    - ports: [{port: 7400}]
      from: {{ toJson $.Values.networkPolicy.gatewayFrom }}
    {{- else if eq $role "host" }}
    - ports: [{port: 7401}]
      from:
        {{- include "covey.peer" (list $ "gateway") | nindent 8 }}
        {{- include "covey.peer" (list $ "worker") | nindent 8 }}
    - ports: [{port: 7710}]
      from:
        {{- include "covey.peer" (list $ "sandbox") | nindent 8 }}
    {{- end }}
{{- end }}
{{ include "covey.networkPolicy" (list . "sandbox") }}
  # A sandbox calls its host, whose proxy is its only way out.
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 7710}]
      to:
        {{- include "covey.peer" (list . "host") | nindent 8 }}
{{- end }}
