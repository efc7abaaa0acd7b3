{{/* Each helper takes a dict with the keys root (the chart's context) and role. */}}

{{- define "headgate.name" -}}
{{ .root.Release.Name | trunc 50 | trimSuffix "-" }}-{{ .role }}
{{- end }}

{{- define "headgate.selector" -}}
app.kubernetes.io/name: headgate
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .role }}
{{- end }}

{{- define "headgate.metadata" -}}
name: {{ include "headgate.name" . }}
labels:
  {{- include "headgate.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{/* This is a pod's spec. Its only container comes last, so that the caller can append fields to it. */}}
{{- define "headgate.pod" -}}
{{- $values := .root.Values }}
{{- $own := get $values .role | default $values.server }}
{{- $secrets := get (dict
  "migrate" (list "database-url")
  "worker" (list "database-url" "encryption-keys")
  "server" (list "database-url" "encryption-keys" "operator-key" "kafka-password" "temporal-api-key" "oidc-client-secret")) .role }}
{{- $certificates := dict }}
{{- range get (dict
  "migrate" (list "databaseCA")
  "worker" (list "databaseCA" "kafkaCA" "kafkaClient")
  "server" (list "databaseCA" "kafkaCA" "kafkaClient" "temporalCA" "temporalClient" "api")) .role }}
{{- if get $values.certificates . }}{{ $_ := set $certificates . (get $values.certificates .) }}{{ end }}
{{- end -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ toJson $values.image.pullSecrets }}
nodeSelector: {{ toJson $own.nodeSelector }}
tolerations: {{ toJson $own.tolerations }}
volumes:
  - {name: tmp, emptyDir: {}}
  {{- range $name, $secret := $certificates }}
  - name: {{ lower $name }}
    secret:
      secretName: {{ quote $secret }}
      defaultMode: 288 # 0440
  {{- end }}
containers:
  - name: headgate
    image: {{ printf "%s:%v" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) | quote }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    resources: {{ toJson $own.resources }}
    volumeMounts:
      - {name: tmp, mountPath: /tmp}
      {{- range $name, $_ := $certificates }}
      - {name: {{ lower $name }}, mountPath: /etc/headgate/{{ lower $name }}, readOnly: true}
      {{- end }}
    env:
      {{- range $secrets }}
      - name: HEADGATE_{{ . | upper | replace "-" "_" }}
        valueFrom:
          secretKeyRef: {name: {{ quote $values.secret }}, key: {{ . }}, optional: {{ has . (list "temporal-api-key" "oidc-client-secret") }}}
      {{- end }}
      {{- if $certificates.databaseCA }}
      - {name: PGSSLROOTCERT, value: /etc/headgate/databaseca/ca.crt}
      {{- end }}
    args:
      - {{ .role }}
      {{- if ne .role "migrate" }}
      - --metrics-listen=0.0.0.0:9464
      {{- range $name, $flag := dict "kafkaCA" "kafka" "kafkaClient" "kafka" "temporalCA" "temporal" "temporalClient" "temporal" "api" "tls" }}
      {{- if and (hasKey $certificates $name) (hasSuffix "CA" $name) }}
      - --{{ $flag }}-ca=/etc/headgate/{{ lower $name }}/ca.crt
      {{- else if hasKey $certificates $name }}
      - --{{ $flag }}-cert=/etc/headgate/{{ lower $name }}/tls.crt
      - --{{ $flag }}-key=/etc/headgate/{{ lower $name }}/tls.key
      {{- end }}
      {{- end }}
      {{- if eq .role "server" }}
      - --listen=0.0.0.0:8080
      {{- end }}
      {{- range $name, $value := mergeOverwrite (deepCopy $values.flags) $own.flags }}
      {{- if has $name (list "database-url" "encryption-keys" "operator-key" "kafka-password" "temporal-api-key" "oidc-client-secret") }}
      {{- fail (printf "%s is a secret: put it in the Secret %s, not among the flags" $name $values.secret) }}
      {{- end }}
      {{- /* Helm reads a number in a values file as a float, and would print a large one as 1e+09. */}}
      {{- $text := kindIs "float64" $value | ternary (toJson $value) (kindIs "slice" $value | ternary (join "," $value) (toString $value)) }}
      - {{ printf "--%s=%s" $name (required (printf "give the flag %s a value" $name) $text) | quote }}
      {{- end }}
      {{- end }}
{{- end }}
