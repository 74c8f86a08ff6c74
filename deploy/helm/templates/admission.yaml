{{- if .Values.sandbox.admissionPolicy }}
{{- $namespace := include "covey.sandboxNamespace" . }}
# The right to make pods in a privileged namespace would otherwise be the right to do anything on a node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $namespace }}-{{ .Release.Name }}
  labels:
    {{- include "covey.labels" (list . "sandbox") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
  matchConditions:
    - name: made-by-a-host
      expression: request.userInfo.username == "system:serviceaccount:{{ $namespace }}:{{ include "covey.name" (list . "host") }}"
  variables:
    - name: pod
      expression: object.spec
    - name: only
      expression: object.spec.containers[0]
  validations:
    - message: a sandbox has one container
      expression: size(variables.pod.containers) == 1 && !has(variables.pod.initContainers)
    - message: a sandbox shares no namespace or port with its node
      expression: >-
        !has(variables.pod.hostNetwork) && !has(variables.pod.hostPID) && !has(variables.pod.hostIPC) && !has(variables.only.ports)
    - message: a sandbox has a host's volume, and no token or secret
      expression: >-
        variables.pod.serviceAccountName == "{{ include "covey.name" (list . "sandbox") }}" &&
        variables.pod.?volumes.orValue([]).all(v, has(v.persistentVolumeClaim) &&
          v.persistentVolumeClaim.claimName.startsWith("state-{{ include "covey.name" (list . "host") }}-")) &&
        !has(variables.only.envFrom) && variables.only.?env.orValue([]).all(e, !has(e.valueFrom))
    - message: a sandbox has no more privilege than its template
      expression: >-
        !variables.only.securityContext.?privileged.orValue(false) && !has(variables.only.securityContext.procMount) &&
        variables.only.securityContext.seccompProfile.type == "RuntimeDefault" &&
        variables.only.securityContext.capabilities.drop == ["ALL"] &&
        variables.only.securityContext.capabilities.add.all(c, c in {{ include "covey.capabilities" . }})
    {{- with .Values.sandbox.runtimeClassName }}
    - message: a sandbox has the runtime class of its template
      expression: variables.pod.?runtimeClassName.orValue("") == {{ . | quote }}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $namespace }}-{{ .Release.Name }}
  labels:
    {{- include "covey.labels" (list . "sandbox") | nindent 4 }}
spec:
  policyName: {{ $namespace }}-{{ .Release.Name }}
  validationActions: [Deny]
{{- end }}
