{{/* The templates that take a list want the chart's context, and then a component's name. */}}

{{- define "rdmatrix.labels" -}}
app.kubernetes.io/name: rdmatrix
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "rdmatrix.metadata" -}}
name: {{ (first .).Release.Name }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "rdmatrix.labels" . | nindent 2 }}
{{- end }}

{{/* For what belongs to no namespace. No release or namespace has a colon in its name. */}}
{{- define "rdmatrix.clusterName" -}}
rdmatrix:{{ (first .).Release.Namespace }}:{{ (first .).Release.Name }}:{{ last . }}
{{- end }}

{{- define "rdmatrix.account" -}}
kind: ServiceAccount
name: {{ (first .).Release.Name }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
{{- end }}

{{- define "rdmatrix.signerName" -}}
rdmatrix.internal/{{ .Release.Namespace }}.{{ .Release.Name }}
{{- end }}

{{- define "rdmatrix.pod" -}}
serviceAccountName: {{ (first .).Release.Name }}-{{ last . }}
imagePullSecrets: {{ toJson (first .).Values.imagePullSecrets }}
enableServiceLinks: false
{{- end }}

{{/* --set makes a boolean of a label's value "true", where Kubernetes wants text. */}}
{{- define "rdmatrix.nodeSelector" -}}
{{- $labels := dict }}
{{- range $key, $value := . }}{{ $_ := set $labels $key (toString $value) }}{{ end -}}
nodeSelector: {{ toJson $labels }}
{{- end }}

{{/* A label selector for the nodes that have an agent. */}}
{{- define "rdmatrix.agentNodes" -}}
{{- $labels := list }}
{{- range $key, $value := .Values.agent.nodeSelector }}{{ $labels = append $labels (printf "%s=%v" $key $value) }}{{ end -}}
{{ join "," $labels }}
{{- end }}

{{/* These pods tolerate the gate's own taint, or a bad fabric could leave no node to test it from. */}}
{{- define "rdmatrix.controlPod" -}}
{{- $control := (first .).Values.control -}}
{{ include "rdmatrix.pod" . }}
{{ include "rdmatrix.nodeSelector" $control.nodeSelector }}
tolerations: {{ append $control.tolerations (dict "key" "rdmatrix/verdict" "operator" "Exists") | toJson }}
securityContext:
  runAsNonRoot: true
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
{{- end }}

{{- define "rdmatrix.controlContainer" -}}
image: {{ .Values.image | quote }}
resources: {{ toJson .Values.control.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{/* What with-certificate reads. */}}
{{- define "rdmatrix.requestEnv" -}}
- { name: SIGNER_NAME, value: {{ include "rdmatrix.signerName" . | quote }} }
- { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
{{- end }}

{{/* A container asks for a certificate each time that it starts. There is none yet while it waits for the signer. */}}
{{- define "rdmatrix.renewal" -}}
livenessProbe:
  exec:
    command: [openssl, x509, -noout, -checkend, "86400", -in, /run/rdmatrix/credentials.pem]
  initialDelaySeconds: 600
  periodSeconds: 3600
  timeoutSeconds: 60
{{- end }}
