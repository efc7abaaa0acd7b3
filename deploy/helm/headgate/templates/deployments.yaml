{{- if and (not .Values.certificates.api) (ne (toString .Values.server.flags.tls) "false") }}
{{- fail "set certificates.api to the Secret of the API's certificate, or server.flags.tls to false if a proxy ends TLS" }}
{{- end }}
{{- range $role := list "server" "worker" }}
{{- $it := dict "root" $ "role" $role }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "headgate.metadata" $it | nindent 2 }}
spec:
  replicas: {{ (get $.Values $role).replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "headgate.selector" $it | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "headgate.selector" $it | nindent 8 }}
      annotations: {{ toJson $.Values.podAnnotations }}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "headgate.selector" $it | nindent 14 }}
      {{- include "headgate.pod" $it | nindent 6 }}
          ports:
            - {name: metrics, containerPort: 9464}
            {{- if eq $role "server" }}
            - {name: api, containerPort: 8080}
          lifecycle:
            preStop: # Gives the Service time to stop sending requests to this pod.
              sleep: {seconds: 5}
            {{- end }}
          # The startup probe halts a rollout unless the new pod reaches all of its dependencies.
          # Readiness checks only the database, so the API stays up while Kafka or Temporal is down.
          # Liveness checks no dependency, so an outage never restarts a pod.
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 8
            failureThreshold: 720
          readinessProbe:
            httpGet: {path: "/readyz?only=database", port: metrics}
            timeoutSeconds: 8
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 8
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "headgate.metadata" $it | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "headgate.selector" $it | nindent 6 }}
{{- end }}
