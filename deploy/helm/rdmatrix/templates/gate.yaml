{{- $gate := .Values.gate }}
{{- $agents := include "rdmatrix.agentNodes" . -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "rdmatrix.metadata" (list . "gate") | nindent 2 }}
data:
  policy.toml: {{ toJson $gate.policy }}
---
apiVersion: batch/v1
kind: CronJob
metadata: {{- include "rdmatrix.metadata" (list . "gate") | nindent 2 }}
spec:
  # A CronJob must have a schedule, even while it is only a pattern for `kubectl create job`.
  schedule: {{ $gate.schedule | default "@yearly" | quote }}
  suspend: {{ empty $gate.schedule }}
  concurrencyPolicy: Forbid
  # A run loads the fabric, so one that has missed its time must not start hours later.
  startingDeadlineSeconds: 600
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        metadata:
          labels: {{- include "rdmatrix.labels" (list . "gate") | nindent 12 }}
        spec:
          {{- include "rdmatrix.controlPod" (list . "gate") | nindent 10 }}
          restartPolicy: Never
          containers:
            - name: gate
              {{- include "rdmatrix.controlContainer" . | nindent 14 }}
              command: [/usr/libexec/rdmatrix/with-certificate, /usr/libexec/rdmatrix/gate]
              args:
                - --server={{ .Release.Name }}-coordinator
                - --credentials=/run/rdmatrix/credentials.pem
                - --policy=/etc/rdmatrix/policy.toml
                - {{ print "--timeout=" $gate.timeout | toJson }}
                {{- range $gate.options }}
                - {{ toJson . }}
                {{- end }}
              env:
                {{- include "rdmatrix.requestEnv" . | nindent 16 }}
                - { name: NODES, value: {{ list $agents $gate.nodes | compact | join "," | toJson }} }
                - { name: REFERENCE_NODES, value: {{ if $gate.referenceNodes }}{{ list $agents $gate.referenceNodes | compact | join "," | toJson }}{{ else }}""{{ end }} }
                - { name: LABEL, value: {{ quote $gate.label }} }
                - { name: TAINT_EFFECT, value: {{ quote $gate.taintEffect }} }
                - { name: COORDINATOR_POD, value: {{ .Release.Name }}-coordinator-0 }
                - { name: POD_NAMESPACE, value: {{ quote .Release.Namespace }} }
                # kubectl keeps what it learns of the API there.
                - { name: HOME, value: /tmp }
              volumeMounts:
                - { name: keys, mountPath: /run/rdmatrix }
                - { name: policy, mountPath: /etc/rdmatrix, readOnly: true }
                - { name: scratch, mountPath: /tmp }
          volumes:
            - { name: keys, emptyDir: { medium: Memory } }
            - { name: policy, configMap: { name: {{ .Release.Name }}-gate } }
            - { name: scratch, emptyDir: {} }
