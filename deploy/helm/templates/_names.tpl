{{/* Templates that take a list take the root and a component. */}}

{{- define "covey.name" -}}
{{- $release := (first .).Release.Name -}}
{{- if gt (len $release) 30 }}{{ fail "the release's name may have 30 characters at most, since pods' names begin with it" }}{{ end -}}
{{ $release }}-{{ last . }}
{{- end }}

{{- define "covey.sandboxNamespace" -}}
{{- if eq .Values.sandbox.namespace .Release.Namespace }}{{ fail "sandbox.namespace must not be the release's own" }}{{ end -}}
{{ .Values.sandbox.namespace | default (printf "%s-sandboxes" .Release.Namespace) }}
{{- end }}

{{/* Hosts live with their sandboxes, because a volume claim belongs to one namespace. */}}
{{- define "covey.namespace" -}}
{{ has (last .) (list "host" "sandbox") | ternary (include "covey.sandboxNamespace" (first .)) (first .).Release.Namespace }}
{{- end }}

{{- define "covey.selector" -}}
app.kubernetes.io/name: covey
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "covey.labels" -}}
{{ include "covey.selector" . }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "covey.metadata" -}}
name: {{ include "covey.name" . }}
namespace: {{ include "covey.namespace" . }}
labels:
  {{- include "covey.labels" . | nindent 2 }}
{{- end }}

{{/* It takes the root and the name of one of Covey's images. */}}
{{- define "covey.image" -}}
{{- $image := (first .).Values.image -}}
{{ list (trimSuffix "/" $image.registry) (last .) | compact | join "/" }}:{{ $image.tag | default (first .).Chart.AppVersion }}
{{- end }}

{{- define "covey.capabilities" -}}
["SYS_ADMIN", "NET_ADMIN", "DAC_OVERRIDE", "FOWNER", "CHOWN", "SETUID", "SETGID"]
{{- end }}

{{/* It takes a user's number. */}}
{{- define "covey.podSecurity" -}}
runAsNonRoot: true
runAsUser: {{ . }}
runAsGroup: {{ . }}
fsGroup: {{ . }}
fsGroupChangePolicy: OnRootMismatch
seccompProfile:
  type: RuntimeDefault
{{- end }}

{{- define "covey.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
{{- end }}
