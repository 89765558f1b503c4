# Written by 'autoscaler render'. Edit the fleet file instead.
---
apiVersion: v1
kind: Namespace
metadata:
  name: arc-systems
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
    pod-security.kubernetes.io/enforce: baseline
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: autoscaler-arc
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
value: 1000000
preemptionPolicy: Never
