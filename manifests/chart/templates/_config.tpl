{{/*
The relay's config with the chart's own keys set and every secret turned into a file, as YAML:
  config:   what the relay reads
  secrets:  for each Secret to mount, the keys to take from it
  remote:   for each key of the ExternalSecret, its remoteRef
  webhook:  the Secret name and key of the webhook token, for Alertmanager
*/}}
{{- define "holmes-relay.resolved" -}}
{{- $config := deepCopy .Values.config }}
{{- $_ := mergeOverwrite $config (dict
      "listen" "0.0.0.0:8080"
      "switch" (dict "configmap" (printf "%s/%s-switch" .Release.Namespace .Values.name))
      "shutdown_grace" (printf "%ds" (int (include "holmes-relay.graceSeconds" .)))
      "runbooks" "/etc/holmes-relay/runbooks"
      "templates" "/etc/holmes-relay/templates") }}
{{- if not $config.store.url }}
  {{- $_ := set $config.store "path" "/var/lib/holmes-relay/data" }}
{{- end }}
{{- if not $config.webhook.token }}
  {{- $_ := set $config.webhook "token" (dict "secretKeyRef" (dict "name" (print .Values.name "-webhook") "key" "token")) }}
{{- end }}
{{- $resolved := dict "config" $config "secrets" dict "remote" dict
      "webhook" (include "holmes-relay.secretKeyRef" (dict "root" . "secret" $config.webhook.token) | fromYaml) }}
{{- include "holmes-relay.secretsToFiles" (dict "root" . "node" $config "resolved" $resolved) }}
{{- toYaml $resolved }}
{{- end }}

{{/* Walks node, replacing each `x: reference` with `x_file: path` and noting it in resolved. */}}
{{- define "holmes-relay.secretsToFiles" -}}
{{- range $key, $value := .node }}
  {{- if and (kindIs "map" $value) (pick $value "secretKeyRef" "remoteRef") }}
    {{- $ref := include "holmes-relay.secretKeyRef" (dict "root" $.root "secret" $value) | fromYaml }}
    {{- $_ := unset $.node $key }}
    {{- $_ := set $.node (print $key "_file") (printf "/etc/holmes-relay/secrets/%s/%s" $ref.name $ref.key) }}
    {{- $_ := merge $.resolved.secrets (dict $ref.name (dict $ref.key true)) }}
    {{- with $value.remoteRef }}
      {{- $_ := set $.resolved.remote $ref.key . }}
    {{- end }}
  {{- else if or (kindIs "map" $value) (kindIs "slice" $value) }}
    {{- include "holmes-relay.secretsToFiles" (dict "root" $.root "node" $value "resolved" $.resolved) }}
  {{- end }}
{{- end }}
{{- end }}

{{/*
The name and key of the Secret that holds a secret. A remote value's key comes from its reference,
so it stays the same when a list in the config is reordered.
*/}}
{{- define "holmes-relay.secretKeyRef" -}}
{{- with .secret.remoteRef -}}
name: {{ $.root.Values.name }}-external
key: {{ regexReplaceAll "[^a-zA-Z0-9]+" .key "-" | trunc 40 }}-{{ toJson . | sha256sum | trunc 8 }}
{{- else -}}
{{ toYaml .secret.secretKeyRef }}
{{- end }}
{{- end }}
