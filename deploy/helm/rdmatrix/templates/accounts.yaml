{{- range list "agent" "coordinator" "gate" "signer" }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "rdmatrix.metadata" (list $ .) | nindent 2 }}
{{- end }}
---
# A request holds only a public key and a certificate, so reading another's gives nothing away.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "rdmatrix.clusterName" (list . "requester") }}
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [create, get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "rdmatrix.clusterName" (list . "requester") }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "rdmatrix.clusterName" (list . "requester") }}
subjects:
  {{- range list "agent" "coordinator" "gate" (ternary "watch" "" .Values.watch.enabled) | compact }}
  - {{- include "rdmatrix.account" (list $ .) | nindent 4 }}
  {{- end }}
