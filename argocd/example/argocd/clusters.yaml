# Written by 'autoscaler render'. Edit the fleet file instead.
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: autoscaler-arc
  namespace: argocd
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
spec:
  goTemplate: true
  goTemplateOptions:
  - missingkey=error
  generators:
  - list:
      elements:
      - application: aws-east.arc
        cluster: aws-east
        folder: clusters/aws-east/arc
        namespace: arc-systems
        release: arc
        version: 0.14.2
      - application: lab.arc
        cluster: lab
        folder: clusters/lab/arc
        namespace: arc-systems
        release: arc
        version: 0.14.2
  template:
    metadata:
      name: '{{.application}}'
      labels:
        app.kubernetes.io/managed-by: multicloud-autoscaler
    spec:
      project: autoscaler-arc
      sources:
      - repoURL: ghcr.io/actions/actions-runner-controller-charts
        chart: gha-runner-scale-set-controller
        targetRevision: '{{.version}}'
        helm:
          releaseName: '{{.release}}'
          valueFiles:
          - $fleet/argocd/example/{{.folder}}/values.yaml
      - repoURL: https://github.com/example-org/fleet.git
        targetRevision: main
        path: argocd/example/{{.folder}}
        directory:
          include: manifests.yaml
        ref: fleet
      destination:
        name: '{{.cluster}}'
        namespace: '{{.namespace}}'
      syncPolicy:
        automated:
          selfHeal: true
        syncOptions:
        - ApplyOutOfSyncOnly=true
        - ServerSideApply=true
        - Prune=false
        - Delete=false
        retry:
          limit: -1
          refresh: true
          backoff:
            duration: 2s
            factor: 2
            maxDuration: 1m
  syncPolicy:
    preserveResourcesOnDeletion: true
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: autoscaler-base
  namespace: argocd
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
spec:
  goTemplate: true
  goTemplateOptions:
  - missingkey=error
  generators:
  - list:
      elements:
      - application: aws-east.base
        cluster: aws-east
        folder: clusters/aws-east/base
        namespace: ci-runners
      - application: lab.base
        cluster: lab
        folder: clusters/lab/base
        namespace: ci-runners
  template:
    metadata:
      name: '{{.application}}'
      labels:
        app.kubernetes.io/managed-by: multicloud-autoscaler
    spec:
      project: autoscaler-base
      source:
        repoURL: https://github.com/example-org/fleet.git
        targetRevision: main
        path: argocd/example/{{.folder}}
        directory:
          include: manifests.yaml
      destination:
        name: '{{.cluster}}'
        namespace: '{{.namespace}}'
      syncPolicy:
        automated:
          selfHeal: true
          prune: true
        syncOptions:
        - ApplyOutOfSyncOnly=true
        retry:
          limit: -1
          refresh: true
          backoff:
            duration: 2s
            factor: 2
            maxDuration: 1m
  syncPolicy:
    preserveResourcesOnDeletion: true
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: autoscaler-gpu
  namespace: argocd
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
spec:
  goTemplate: true
  goTemplateOptions:
  - missingkey=error
  generators:
  - list:
      elements:
      - application: aws-east.gpu
        cluster: aws-east
        folder: clusters/aws-east/gpu
        namespace: autoscaler-gpu
  template:
    metadata:
      name: '{{.application}}'
      labels:
        app.kubernetes.io/managed-by: multicloud-autoscaler
    spec:
      project: autoscaler-gpu
      source:
        repoURL: https://github.com/example-org/fleet.git
        targetRevision: main
        path: argocd/example/{{.folder}}
        directory:
          include: manifests.yaml
      destination:
        name: '{{.cluster}}'
        namespace: '{{.namespace}}'
      syncPolicy:
        automated:
          selfHeal: true
          prune: true
        syncOptions:
        - ApplyOutOfSyncOnly=true
        retry:
          limit: -1
          refresh: true
          backoff:
            duration: 2s
            factor: 2
            maxDuration: 1m
  syncPolicy:
    preserveResourcesOnDeletion: true
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: autoscaler-pools
  namespace: argocd
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
spec:
  goTemplate: true
  goTemplateOptions:
  - missingkey=error
  generators:
  - list:
      elements:
      - application: aws-east.pools
        cluster: aws-east
        folder: clusters/aws-east/pools
        namespace: ci-runners
      - application: lab.pools
        cluster: lab
        folder: clusters/lab/pools
        namespace: ci-runners
  template:
    metadata:
      name: '{{.application}}'
      labels:
        app.kubernetes.io/managed-by: multicloud-autoscaler
    spec:
      project: autoscaler-pools
      source:
        repoURL: https://github.com/example-org/fleet.git
        targetRevision: main
        path: argocd/example/{{.folder}}
      destination:
        name: '{{.cluster}}'
        namespace: '{{.namespace}}'
      syncPolicy:
        automated:
          selfHeal: true
          prune: true
          allowEmpty: true
        syncOptions:
        - ApplyOutOfSyncOnly=true
        retry:
          limit: -1
          refresh: true
          backoff:
            duration: 2s
            factor: 2
            maxDuration: 1m
  syncPolicy:
    preserveResourcesOnDeletion: true
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: autoscaler-telemetry
  namespace: argocd
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
spec:
  goTemplate: true
  goTemplateOptions:
  - missingkey=error
  generators:
  - list:
      elements:
      - application: aws-east.telemetry
        cluster: aws-east
        folder: clusters/aws-east/telemetry
        namespace: autoscaler-telemetry
      - application: lab.telemetry
        cluster: lab
        folder: clusters/lab/telemetry
        namespace: autoscaler-telemetry
  template:
    metadata:
      name: '{{.application}}'
      labels:
        app.kubernetes.io/managed-by: multicloud-autoscaler
    spec:
      project: autoscaler-telemetry
      source:
        repoURL: https://github.com/example-org/fleet.git
        targetRevision: main
        path: argocd/example/{{.folder}}
        directory:
          include: manifests.yaml
      destination:
        name: '{{.cluster}}'
        namespace: '{{.namespace}}'
      syncPolicy:
        automated:
          selfHeal: true
          prune: true
        syncOptions:
        - ApplyOutOfSyncOnly=true
        retry:
          limit: -1
          refresh: true
          backoff:
            duration: 2s
            factor: 2
            maxDuration: 1m
  syncPolicy:
    preserveResourcesOnDeletion: true
