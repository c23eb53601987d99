{{- define "holmes-relay.factsBinding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ .role }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "holmes-relay.selector" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ .role }}
subjects:
  - kind: ServiceAccount
    name: {{ .root.Values.name }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
{{- if .Values.config.facts.enabled }}
{{- $role := printf "%s-%s-facts" .Values.name .Release.Namespace }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels:
    {{- include "holmes-relay.selector" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods, events, resourcequotas]
    verbs: [get, list]
  {{- if ne (toString .Values.config.facts.logs) "false" }}
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  {{- end }}
  - apiGroups: [""]
    resources: [services, persistentvolumeclaims]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets, controllerrevisions]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get]
{{- /* Under isolation, each owner's token reads its namespace, and the relay needs none of this. */}}
{{- if not .Values.config.scope.service_account }}
{{- range (.Values.factsNamespaces | uniq | default (list "")) }}
{{- include "holmes-relay.factsBinding" (dict "root" $ "role" $role "namespace" .) }}
{{- end }}
{{- end }}
{{- end }}
