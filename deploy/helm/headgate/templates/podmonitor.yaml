{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "headgate.name" (dict "root" $ "role" "headgate") }}
  labels: {{ toJson .Values.podMonitor.labels }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: headgate
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  podMetricsEndpoints:
    - port: metrics
{{- end }}
