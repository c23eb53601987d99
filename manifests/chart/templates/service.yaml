apiVersion: v1
kind: Service
metadata:
  {{- include "holmes-relay.metadata" (dict "root" . "labels" (dict "app" .Values.name)) | nindent 2 }}
spec:
  selector:
    {{- include "holmes-relay.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
