{{/* It takes the root, a component, whether hosts need it too, and the data for a first install. */}}
{{- define "covey.keptSecret" -}}
{{- $ := first . }}{{ $component := index . 1 }}
{{- $name := include "covey.name" (list $ $component) }}
{{- $data := dict }}
{{- range $key, $value := last . }}{{ $_ := set $data $key (b64enc $value) }}{{ end }}
{{- $data = (lookup "v1" "Secret" $.Release.Namespace $name).data | default $data }}
{{- range $namespace := index . 2 | ternary (list $.Release.Namespace (include "covey.sandboxNamespace" $)) (list $.Release.Namespace) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
  labels:
    {{- include "covey.labels" (list $ $component) | nindent 4 }}
data: {{ toJson $data }}
{{- end }}
{{- end }}

{{/* It takes the root, a component, whether hosts need it too, and the DNS names. */}}
{{- define "covey.certificate" -}}
{{- $key := genPrivateKey "ecdsa" }}
{{- $ca := genCAWithKey "covey" 3650 (genPrivateKey "ecdsa") }}
{{- $pair := genSignedCertWithKey (first (last .)) (list "127.0.0.1") (last .) 3650 $ca $key }}
{{- include "covey.keptSecret" (append (initial .) (dict "ca.crt" $ca.Cert "tls.crt" $pair.Cert "tls.key" $pair.Key)) }}
{{- end }}

{{- if not .Values.internalTLS.existingSecret }}
{{ include "covey.certificate" (list . "internal-tls" true (list "covey-internal")) }}
{{- end }}

{{- if .Values.trial.enabled }}
{{- if not (or .Values.gateway.tls.existingSecret .Values.gateway.tls.plaintext) }}
{{ include "covey.certificate" (list . "tls" false (list "localhost" (include "covey.trialHost" (list . "gateway")))) }}
{{- end }}
{{- $postgres := randAlphaNum 32 }}{{ $redis := randAlphaNum 32 }}
{{ include "covey.keptSecret" (list . "admin" false (dict "token" (randAlphaNum 48))) }}
{{ include "covey.keptSecret" (list . "postgres" false (dict "POSTGRES_PASSWORD" $postgres
  "url" (printf "postgres://covey:%s@%s/covey?sslmode=disable" $postgres (include "covey.trialHost" (list . "postgres"))))) }}
{{ include "covey.keptSecret" (list . "redis" true (dict "REDIS_PASSWORD" $redis
  "url" (printf "redis://:%s@%s:6379" $redis (include "covey.trialHost" (list . "redis"))))) }}
{{ include "covey.keptSecret" (list . "bucket" true (dict "AWS_ACCESS_KEY_ID" (randAlphaNum 20) "AWS_SECRET_ACCESS_KEY" (randAlphaNum 40))) }}
{{- end }}
