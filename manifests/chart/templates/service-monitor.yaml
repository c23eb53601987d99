{{- if .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "holmes-relay.metadata" (dict "root" . "labels" .Values.monitoring.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- /* Argo CD's label tracking overwrites the Service's app.kubernetes.io/instance. */}}
      app.kubernetes.io/name: holmes-relay
      app: {{ .Values.name }}
  endpoints:
    - port: http
{{- end }}
