{{- define "holmes-relay.selector" -}}
app.kubernetes.io/name: holmes-relay
app.kubernetes.io/instance: {{ .Values.name }}
{{- end }}

{{/*
An object's metadata. Takes root, and optionally a name suffix, another namespace and more labels.
*/}}
{{- define "holmes-relay.metadata" -}}
name: {{ list .root.Values.name .suffix | compact | join "-" }}
namespace: {{ .namespace | default .root.Release.Namespace | quote }}
labels:
  {{- include "holmes-relay.selector" .root | nindent 2 }}
  {{- with .labels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/*
A ServiceAccount of the release's namespace, with a Role on one object. Takes what metadata takes,
and the resource, object and verbs.
*/}}
{{- define "holmes-relay.account" -}}
{{- $metadata := include "holmes-relay.metadata" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "holmes-relay.metadata" (omit . "namespace") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- $metadata | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [{{ .resource }}]
    resourceNames: [{{ .object }}]
    verbs: [{{ .verbs }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ (fromYaml $metadata).name }}
subjects:
  - kind: ServiceAccount
    name: {{ (fromYaml $metadata).name }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{/* The pod settings that the relay and the token Job share. */}}
{{- define "holmes-relay.podSettings" -}}
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $key, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ toYaml (dict $key $value) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "holmes-relay.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{- define "holmes-relay.graceSeconds" -}}
{{- if kindIs "invalid" .Values.shutdownGraceSeconds }}
{{- ternary 120 610 (empty .Values.config.store.url) }}
{{- else }}
{{- int .Values.shutdownGraceSeconds }}
{{- end }}
{{- end }}
