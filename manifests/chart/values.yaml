# The relay's own config, as docs/configuration.md describes it. The chart sets listen, admin.listen,
# switch, store.path, shutdown_grace, runbooks and templates. Changed routes are reloaded; any other
# change restarts the relay.
#
# A secret is never written here. In its place goes one of:
#   {secretKeyRef: {name: smtp, key: password}}       a Secret in the relay's namespace
#   {remoteRef: {key: holmes/smtp, property: password}}   a value in externalSecrets.secretStoreRef
config:
  holmes: {}
    # url: http://holmes-holmes.holmes
  mail:
    # from: holmes@example.com
    # default_to: sre@example.com
    # domain: example.com
    smtp: {}
      # host: smtp.example.com
  facts:
    # Lets the relay read workloads, pods, events and logs, as docs/evidence.md lists them.
    enabled: true
    # With false, it reads no logs and gets no right to.
    logs: true
  # Without a token here, the cluster makes one and a Job hands it to Alertmanager.
  webhook: {}
  # With a url, the store is PostgreSQL and there is no volume.
  store: {}
  # With a service_account, the relay may request tokens of that account in every namespace.
  scope: {}

# The namespaces, which must exist, in which the relay may read facts. All when empty.
factsNamespaces: []

# File name to text. Both are reloaded when they change.
runbooks: {}
templates:
  prompt: {}
  mail: {}
  slack: {}
  pages: {}

externalSecrets:
  # For example {kind: ClusterSecretStore, name: vault}.
  secretStoreRef: {}
  refreshInterval: 1h

# The Service's name, and the start of every other object's.
name: holmes-react

image:
  repository: holmes-relay
  # The chart's appVersion when empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
# Runs the Job that hands the webhook token to Alertmanager.
kubectlImage: registry.k8s.io/kubectl:v1.34.3

# More than one needs config.store.url.
replicas: 1

# How long running investigations may finish when a pod stops. One that is cut off is paid for again.
# By default 120 with a volume, since the next pod waits for it, and 610 with PostgreSQL.
# shutdownGraceSeconds: 120

persistence:
  size: 2Gi
  # The cluster's default when empty. It must give a block volume, not NFS.
  storageClass: ""
  existingClaim: ""

resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 256Mi}

monitoring:
  # Where Alertmanager and Prometheus run.
  namespace: monitoring
  # Put on the operator's objects. kube-prometheus-stack selects them by its own release name.
  labels:
    release: kube-prometheus-stack

alertmanagerConfig:
  enabled: true
  # Alerts must also meet these to reach the relay. The relay's own alerts never do.
  matchers:
    - {name: alertname, matchType: "!~", value: Watchdog|InfoInhibitor}
    - {name: severity, matchType: "!~", value: info|none}
  groupBy: [namespace, alertname]
  groupWait: 30s
  groupInterval: 1m
  repeatInterval: 15m
  # Reads Alertmanager's config at install, and refuses if its default receiver would lose alerts.
  checkDefaultReceiver: true

serviceMonitor:
  enabled: true

prometheusRule:
  enabled: true

# A ConfigMap that Grafana's dashboard sidecar picks up by these labels.
dashboard:
  enabled: true
  labels:
    grafana_dashboard: "1"

networkPolicy:
  enabled: true
  # Peers to admit besides the Alertmanager and Prometheus pods of monitoring.namespace.
  extraFrom: []

# A ServiceAccount that can read and change the switch and nothing else.
switchAccount:
  enabled: true

# On OpenShift, set the three ids to null.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
