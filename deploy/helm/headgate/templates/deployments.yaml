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
            preStop: # for the Service to stop sending requests
              sleep: {seconds: 5}
            {{- end }}
          # A new pod must reach all that it needs, or a rollout goes no further. After that, an
          # outage of Kafka or Temporal must not take the API away, and no outage restarts a pod.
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
