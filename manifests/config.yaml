# Set holmes.url, mail.smtp and the addresses. docs/configuration.md has every key.
facts:
  enabled: true
  logs: true
holmes:
  url: http://holmes-holmes.holmes
listen: 0.0.0.0:8080
mail:
  default_to: sre@example.com
  domain: example.com
  from: holmes@example.com
  smtp:
    host: smtp.example.com
runbooks: /etc/holmes-relay/runbooks
scope: {}
shutdown_grace: 120s
store:
  path: /var/lib/holmes-relay/data
switch:
  configmap: holmes/holmes-react-switch
templates: /etc/holmes-relay/templates
webhook:
  token_file: /etc/holmes-relay/secrets/holmes-react-webhook/token
