{{- if .Values.sandbox.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ include "covey.sandboxNamespace" . }}
  labels:
    {{- include "covey.labels" (list . "sandbox") | nindent 4 }}
    # Mounting a view takes SYS_ADMIN, which no lower level allows. admission.yaml takes back the rest.
    pod-security.kubernetes.io/enforce: privileged
  annotations:
    # It holds the hosts' volumes and the admin's secrets.
    helm.sh/resource-policy: keep
---
{{- end }}
# A host makes each sandbox from this, adding its volume, its node and the worker's command.
apiVersion: v1
kind: PodTemplate
metadata:
  {{- include "covey.metadata" (list . "sandbox") | nindent 2 }}
  annotations:
    covey/warm: {{ .Values.sandbox.warm | quote }}
    covey/images: {{ join " " .Values.sandbox.allowedImages | quote }}
template:
  metadata:
    labels:
      {{- include "covey.selector" (list . "sandbox") | nindent 6 }}
  spec:
    serviceAccountName: {{ include "covey.name" (list . "sandbox") }}
    automountServiceAccountToken: false
    enableServiceLinks: false
    restartPolicy: Never
    terminationGracePeriodSeconds: 1
    {{- with .Values.sandbox.runtimeClassName }}
    runtimeClassName: {{ . | quote }}
    {{- end }}
    imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
    tolerations: {{ toJson .Values.host.tolerations }}
    containers:
      - name: sandbox
        image: {{ .Values.sandbox.image | default (include "covey.image" (list . "covey-sandbox")) | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        workingDir: /
        terminationMessagePolicy: FallbackToLogsOnError
        resources: {{ toJson .Values.sandbox.resources }}
        # covey-worker uses these to mount the view, and drops them all before a command runs.
        securityContext:
          runAsUser: 0
          runAsGroup: 0
          capabilities:
            drop: [ALL]
            add: {{ include "covey.capabilities" . }}
          seccompProfile:
            type: RuntimeDefault
          appArmorProfile: {{ toJson .Values.sandbox.appArmorProfile }}
