{{- define "covey.trialServers" -}}
temporal:
  port: 7233
  user: 1000
  callers: [gateway, worker]
  container:
    env: [{name: HOME, value: /tmp}]
    command: [temporal, server, start-dev, --headless, --ip=0.0.0.0, --db-filename=/data/temporal.db, {{ printf "--namespace=%s" .Values.temporal.namespace | quote }}]
postgres:
  port: 5432
  user: 999
  callers: [gateway, worker, migrate]
  container:
    args: [postgres, -c, max_connections=300]
    env: [{name: POSTGRES_USER, value: covey}, {name: PGDATA, value: /data/postgres}]
redis:
  port: 6379
  user: 999
  callers: [gateway, worker, host]
  container:
    command: [redis-server, --save, "", --requirepass, $(REDIS_PASSWORD)]
bucket:
  port: 8333
  user: 1000
  callers: [host]
  container:
    command:
      - sh
      - -c
      - |
        (until echo s3.bucket.list | weed shell -master=127.0.0.1:9333 | grep -qw covey; do
          echo s3.bucket.create -name covey | weed shell -master=127.0.0.1:9333; sleep 1
        done) &
        exec weed server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -volume.max=0 -master.volumeSizeLimitMB=256
{{- end }}

{{- if .Values.trial.enabled }}
{{- range $name, $server := include "covey.trialServers" . | fromYaml }}
{{- $component := list $ $name }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "covey.metadata" $component | nindent 2 }}
spec:
  selector:
    {{- include "covey.selector" $component | nindent 4 }}
  ports:
    - port: {{ $server.port }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "covey.metadata" $component | nindent 2 }}
spec:
  serviceName: {{ include "covey.name" $component }}
  selector:
    matchLabels:
      {{- include "covey.selector" $component | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "covey.labels" $component | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      securityContext:
        {{- include "covey.podSecurity" $server.user | nindent 8 }}
      containers:
        - name: {{ $name }}
          image: {{ get $.Values.trial.images $name | quote }}
          {{- toYaml $server.container | nindent 10 }}
          {{- if ne $name "temporal" }}
          envFrom: [{secretRef: {name: {{ include "covey.name" $component }}}}]
          {{- end }}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          readinessProbe:
            tcpSocket: {port: {{ $server.port }}}
          securityContext:
            {{- include "covey.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            {{- if eq $name "postgres" }}
            - {name: tmp, mountPath: /var/run/postgresql}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
  # The passwords go with the release, so the data must too.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: {{ $.Values.trial.storageSize }}
{{- if $.Values.networkPolicy.enabled }}
{{ include "covey.networkPolicy" $component }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ $server.port }}}]
      from:
        {{- range $server.callers }}
        {{- include "covey.peer" (list $ .) | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}
{{- end }}
