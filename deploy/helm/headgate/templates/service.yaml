{{- $it := dict "root" $ "role" "server" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "headgate.metadata" $it | nindent 2 }}
  annotations: {{ toJson .Values.server.service.annotations }}
spec:
  type: {{ .Values.server.service.type }}
  selector:
    {{- include "headgate.selector" $it | nindent 4 }}
  ports:
    {{- if .Values.certificates.api }}
    - {name: https, port: 443, targetPort: api}
    {{- else }}
    - {name: http, port: 80, targetPort: api}
    {{- end }}
