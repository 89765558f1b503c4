# Written by 'autoscaler render'. Edit the fleet file instead.
---
priorityClassName: autoscaler-arc
serviceAccount:
  name: arc-gha-rs-controller
nodeSelector:
  kubernetes.io/os: linux
resources:
  requests:
    cpu: 250m
    memory: 256Mi
    ephemeral-storage: 256Mi
  limits:
    memory: 2Gi
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities:
    drop:
    - ALL
metrics:
  controllerManagerAddr: :8080
  listenerAddr: :8080
  listenerEndpoint: /metrics
flags:
  logLevel: info
  healthProbeBindAddress: :8081
  runnerMaxConcurrentReconciles: 10
  k8sClientRateLimiterQPS: 100
  k8sClientRateLimiterBurst: 200
  excludeLabelPropagationPrefixes:
  - argocd.argoproj.io/instance
