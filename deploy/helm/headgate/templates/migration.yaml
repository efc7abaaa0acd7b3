{{- $it := dict "root" $ "role" "migrate" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "headgate.metadata" $it | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        {{- include "headgate.selector" $it | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- include "headgate.pod" $it | nindent 6 }}
