{{- $resolved := include "holmes-relay.resolved" . | fromYaml }}
{{- $postgres := .Values.config.store.url }}
{{- if and (gt (int .Values.replicas) 1) (not $postgres) }}
  {{- fail "replicas above 1 needs PostgreSQL, since only one process can open the store on a volume: set config.store.url" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "holmes-relay.metadata" (dict "root" .) | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    {{- if $postgres }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- else }}
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- include "holmes-relay.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "holmes-relay.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- /* Routes are reloaded in place. */}}
        checksum/config: {{ omit $resolved.config "routes" | toJson | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ .Values.name }}
      terminationGracePeriodSeconds: {{ add (include "holmes-relay.graceSeconds" .) 20 }}
      {{- include "holmes-relay.podSettings" . | nindent 6 }}
      {{- if $postgres }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "holmes-relay.selector" . | nindent 14 }}
      {{- end }}
      containers:
        - name: relay
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --config, /etc/holmes-relay/config/config.yaml]
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          {{- if and $postgres (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
          # Keeps answering until the Service has stopped sending here. Older clusters have no `sleep`.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          {{- include "holmes-relay.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/holmes-relay/config}
            - {name: secrets, mountPath: /etc/holmes-relay/secrets}
            - {name: runbooks, mountPath: /etc/holmes-relay/runbooks}
            {{- range $folder, $_ := .Values.templates }}
            - {name: templates-{{ $folder }}, mountPath: /etc/holmes-relay/templates/{{ $folder }}}
            {{- end }}
            - {name: tmp, mountPath: /tmp}
            {{- if not $postgres }}
            - {name: data, mountPath: /var/lib/holmes-relay}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ .Values.name }}-config}
        - name: secrets
          projected:
            sources:
              {{- range $secret, $keys := $resolved.secrets }}
              - secret:
                  name: {{ quote $secret }}
                  items:
                    {{- range $key, $_ := $keys }}
                    - {key: {{ quote $key }}, path: "{{ $secret }}/{{ $key }}"}
                    {{- end }}
              {{- end }}
        # Optional and always mounted, so that even the first file arrives without a restart.
        - name: runbooks
          configMap: {name: {{ .Values.name }}-runbooks, optional: true}
        {{- range $folder, $_ := .Values.templates }}
        - name: templates-{{ $folder }}
          configMap: {name: {{ $.Values.name }}-templates-{{ $folder }}, optional: true}
        {{- end }}
        - name: tmp
          emptyDir: {}
        {{- if not $postgres }}
        - name: data
          persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default .Values.name | quote }}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
