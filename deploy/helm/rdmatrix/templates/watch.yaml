{{- if .Values.watch.enabled }}
{{- $watch := .Values.watch -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "rdmatrix.metadata" (list . "watch") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "rdmatrix.clusterName" (list . "watch") }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "rdmatrix.clusterName" (list . "watch") }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "rdmatrix.clusterName" (list . "watch") }}
subjects:
  - {{- include "rdmatrix.account" (list . "watch") | nindent 4 }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "rdmatrix.metadata" (list . "watch") | nindent 2 }}
data:
  policy.toml: {{ toJson $watch.policy }}
---
apiVersion: v1
kind: Service
metadata: {{- include "rdmatrix.metadata" (list . "watch") | nindent 2 }}
spec:
  selector: {{- include "rdmatrix.labels" (list . "watch") | nindent 4 }}
  ports:
    - { name: http, port: 9469 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "rdmatrix.metadata" (list . "watch") | nindent 2 }}
spec:
  serviceName: {{ .Release.Name }}-watch
  replicas: 1
  selector:
    matchLabels: {{- include "rdmatrix.labels" (list . "watch") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "rdmatrix.labels" (list . "watch") | nindent 8 }}
      annotations:
        # A watch reads its policy once, so a new one must give a new pod.
        rdmatrix/policy: {{ sha256sum $watch.policy | quote }}
    spec:
      {{- include "rdmatrix.controlPod" (list . "watch") | nindent 6 }}
      containers:
        - name: watch
          {{- include "rdmatrix.controlContainer" . | nindent 10 }}
          command: [/usr/libexec/rdmatrix/with-certificate, /usr/libexec/rdmatrix/watch]
          args:
            - --server={{ .Release.Name }}-coordinator
            - --credentials=/run/rdmatrix/credentials.pem
            - --policy=/etc/rdmatrix/policy.toml
            - --out=/var/lib/rdmatrix
            - --listen=0.0.0.0:9469
            {{- range $watch.options }}
            - {{ toJson . }}
            {{- end }}
          env:
            {{- include "rdmatrix.requestEnv" . | nindent 12 }}
            - { name: NODES, value: {{ list (include "rdmatrix.agentNodes" .) $watch.nodes | compact | join "," | toJson }} }
            # kubectl keeps what it learns of the API there.
            - { name: HOME, value: /tmp }
          readinessProbe:
            httpGet: { path: /healthz, port: 9469 }
          {{- include "rdmatrix.renewal" . | nindent 10 }}
          volumeMounts:
            - { name: keys, mountPath: /run/rdmatrix }
            - { name: policy, mountPath: /etc/rdmatrix, readOnly: true }
            - { name: scratch, mountPath: /tmp }
            - { name: incidents, mountPath: /var/lib/rdmatrix }
      volumes:
        - { name: keys, emptyDir: { medium: Memory } }
        - { name: policy, configMap: { name: {{ .Release.Name }}-watch } }
        - { name: scratch, emptyDir: {} }
  volumeClaimTemplates:
    - metadata:
        name: incidents
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: 1Gi
{{- end }}
