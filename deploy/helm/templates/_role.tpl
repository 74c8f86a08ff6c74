{{/* The name of the secret for postgres, redis or bucket. It takes the root and one of those. */}}
{{- define "covey.secret" -}}
{{- $values := (first .).Values -}}
{{- if $values.trial.enabled -}}
{{ include "covey.name" . }}
{{- else if eq (last .) "bucket" -}}
{{ $values.bucket.existingSecret }}
{{- else -}}
{{ required (printf "set %s.existingSecret, or use values-trial.yaml" (last .)) (get $values (last .)).existingSecret }}
{{- end -}}
{{- end }}

{{/* A role's secrets that are files, by folder under /etc/covey. */}}
{{- define "covey.secretFolders" -}}
{{- $ := first . }}{{ $role := last . }}
{{- if ne $role "migrate" }}
internal-tls: {{ $.Values.internalTLS.existingSecret | default (include "covey.name" (list $ "internal-tls")) }}
{{- range (get $.Values $role).secretFiles }}
secrets/{{ . }}: {{ . | quote }}
{{- end }}
{{- end }}
{{- if and (has $role (list "gateway" "worker")) $.Values.temporal.tlsSecret }}
temporal-tls: {{ $.Values.temporal.tlsSecret }}
{{- end }}
{{- if and (eq $role "gateway") (not $.Values.gateway.tls.plaintext) }}
tls: {{ $.Values.gateway.tls.existingSecret | default (include "covey.name" (list $ "tls")) }}
{{- end }}
{{- if and (eq $role "gateway") $.Values.trial.enabled }}
admin: {{ include "covey.name" (list $ "admin") }}
{{- end }}
{{- end }}

{{/* A role gets only the secrets that it uses. */}}
{{- define "covey.env" -}}
{{- $ := first . }}{{ $role := last . }}
{{- if ne $role "host" }}
- name: COVEY_POSTGRES
  valueFrom: {secretKeyRef: {name: {{ include "covey.secret" (list $ "postgres") }}, key: url}}
{{- end }}
{{- if ne $role "migrate" }}
- name: COVEY_REDIS
  valueFrom: {secretKeyRef: {name: {{ include "covey.secret" (list $ "redis") }}, key: url}}
{{- range (get $.Values $role).env }}
- {{ toJson . }}
{{- end }}
{{- end }}
{{- if and (has $role (list "gateway" "worker")) $.Values.temporal.apiKeySecret }}
- name: COVEY_TEMPORAL_KEY
  valueFrom: {secretKeyRef: {name: {{ $.Values.temporal.apiKeySecret }}, key: api-key}}
{{- end }}
{{- if eq $role "host" }}
- name: POD_IP
  valueFrom: {fieldRef: {fieldPath: status.podIP}}
- name: COVEY_POD_NAME
  valueFrom: {fieldRef: {fieldPath: metadata.name}}
- {name: COVEY_SANDBOX_TEMPLATE, value: {{ include "covey.name" (list $ "sandbox") }}}
- {name: COVEY_SANDBOX_LISTEN, value: ":7710"}
{{- end }}
- {name: HOME, value: /tmp}
{{- end }}

{{/* The pod template of gateway, worker, host or migrate. */}}
{{- define "covey.pod" -}}
{{- $ := first . }}{{ $role := last . }}
{{- $values := get $.Values (eq $role "migrate" | ternary "gateway" $role) }}
{{- $folders := include "covey.secretFolders" . | fromYaml }}
metadata:
  labels:
    {{- include "covey.labels" . | nindent 4 }}
  annotations:
    checksum/config: {{ include "covey.config" $ | sha256sum }}
    {{- if ne $role "migrate" }}
    prometheus.io/scrape: "true"
    prometheus.io/port: "7402"
    {{- end }}
spec:
  serviceAccountName: {{ include "covey.name" . }}
  automountServiceAccountToken: {{ eq $role "host" }}
  enableServiceLinks: false
  restartPolicy: {{ eq $role "migrate" | ternary "OnFailure" "Always" }}
  terminationGracePeriodSeconds: {{ add $.Values.drainSeconds 20 }}
  imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
  nodeSelector: {{ toJson $values.nodeSelector }}
  tolerations: {{ toJson $values.tolerations }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "covey.selector" . | nindent 10 }}
  securityContext:
    {{- include "covey.podSecurity" 65532 | nindent 4 }}
  containers:
    - name: {{ $role }}
      image: {{ include "covey.image" (list $ $.Values.image.name) | quote }}
      imagePullPolicy: {{ $.Values.image.pullPolicy }}
      command: [coveyd, {{ $role }}, --config, /etc/covey/config/cluster.json]
      terminationMessagePolicy: FallbackToLogsOnError
      resources: {{ toJson $values.resources }}
      securityContext:
        {{- include "covey.containerSecurity" . | nindent 8 }}
      env:
        {{- include "covey.env" . | trim | nindent 8 }}
      {{- if ne $role "migrate" }}
      {{- $from := $values.envFrom }}
      {{- with and (eq $role "host") (include "covey.secret" (list $ "bucket")) }}
      {{- $from = append $from (dict "secretRef" (dict "name" .)) }}
      {{- end }}
      envFrom: {{ toJson $from }}
      ports:
        - {name: ops, containerPort: 7402}
        {{- if eq $role "gateway" }}
        - {name: api, containerPort: 7400}
        {{- else if eq $role "host" }}
        - {name: host, containerPort: 7401}
        - {name: sandboxes, containerPort: 7710}
        {{- end }}
      startupProbe:
        httpGet: {path: /healthz, port: ops}
        periodSeconds: 2
        failureThreshold: 150
      livenessProbe:
        httpGet: {path: /healthz, port: ops}
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: ops}
        periodSeconds: 5
        timeoutSeconds: 5
      {{- end }}
      {{- if eq $role "gateway" }}
      # The Service needs a moment to stop sending new connections.
      lifecycle:
        preStop:
          sleep: {seconds: 5}
      {{- end }}
      volumeMounts:
        - {name: config, mountPath: /etc/covey/config, readOnly: true}
        - {name: tmp, mountPath: /tmp}
        {{- if eq $role "host" }}
        - {name: state, mountPath: /var/lib/covey}
        {{- end }}
        {{- range $i, $folder := keys $folders | sortAlpha }}
        - {name: secret-{{ $i }}, mountPath: /etc/covey/{{ $folder }}, readOnly: true}
        {{- end }}
  volumes:
    - {name: config, configMap: {name: {{ include "covey.name" (list $ "config") }}}}
    - {name: tmp, emptyDir: {}}
    {{- range $i, $folder := keys $folders | sortAlpha }}
    - {name: secret-{{ $i }}, secret: {secretName: {{ get $folders $folder | quote }}, defaultMode: 288}}
    {{- end }}
{{- end }}
