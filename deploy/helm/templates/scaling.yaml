{{- range $role := list "gateway" "worker" "host" }}
{{- $values := get $.Values $role }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "covey.metadata" (list $ $role) | nindent 2 }}
spec:
  maxUnavailable: {{ $values.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "covey.selector" (list $ $role) | nindent 6 }}
---
{{- if $values.autoscaling.enabled }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "covey.metadata" (list $ $role) | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: {{ eq $role "host" | ternary "StatefulSet" "Deployment" }}
    name: {{ include "covey.name" (list $ $role) }}
  minReplicas: {{ $values.replicas }}
  maxReplicas: {{ $values.autoscaling.maxReplicas }}
  metrics: {{ toJson $values.autoscaling.metrics }}
  behavior:
    scaleDown:
      policies:
        - {type: Pods, value: 1, periodSeconds: 300}
---
{{- end }}
{{- end }}
