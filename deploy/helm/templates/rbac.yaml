{{- range list "gateway" "worker" "migrate" "host" "sandbox" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "covey.metadata" (list $ .) | nindent 2 }}
  annotations: {{ dig . "serviceAccountAnnotations" dict $.Values.AsMap | toJson }}
automountServiceAccountToken: {{ eq . "host" }}
---
{{- end }}
# Only hosts talk to the API server.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "covey.metadata" (list . "host") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, delete]
  - apiGroups: [""]
    resources: [podtemplates]
    resourceNames: [{{ include "covey.name" (list . "sandbox") }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "covey.metadata" (list . "host") | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "covey.name" (list . "host") }}
subjects:
  - kind: ServiceAccount
    name: {{ include "covey.name" (list . "host") }}
    namespace: {{ include "covey.sandboxNamespace" . }}
