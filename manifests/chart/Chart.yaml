apiVersion: v2
name: holmes-relay
description: Turns Alertmanager alerts into HolmesGPT investigations and delivers each to the team that owns it
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.22.0-0"
keywords: [alertmanager, holmesgpt, sre]
annotations:
  licenses: Apache-2.0
