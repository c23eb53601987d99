{{ include "holmes-relay.account" (dict "root" . "resource" "configmaps" "object" (print .Values.name "-switch") "verbs" "get, list, watch") }}
{{- $facts := .Values.config.facts.enabled }}
{{- $ownerAccount := .Values.config.scope.service_account }}
{{- if or $facts $ownerAccount .Values.config.team_label .Values.config.self_service }}
{{- $name := printf "%s-%s" .Values.name .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "holmes-relay.selector" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  {{- if $facts }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list]
  {{- end }}
  {{- if .Values.config.self_service }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [holmes-relay]
    verbs: [list, watch]
  {{- end }}
  {{- with $ownerAccount }}
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [{{ quote . }}]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "holmes-relay.selector" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ .Values.name }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
