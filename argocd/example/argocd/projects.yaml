# Written by 'autoscaler render'. Edit the fleet file instead.
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: autoscaler-arc
  namespace: argocd
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-wave: '-2'
spec:
  sourceRepos:
  - https://github.com/example-org/fleet.git
  - ghcr.io/actions/actions-runner-controller-charts
  destinations:
  - name: aws-east
    namespace: arc-systems
  - name: lab
    namespace: arc-systems
  clusterResourceWhitelist:
  - group: ''
    kind: Namespace
    name: arc-systems
  - group: apiextensions.k8s.io
    kind: CustomResourceDefinition
  - group: rbac.authorization.k8s.io
    kind: ClusterRole
  - group: rbac.authorization.k8s.io
    kind: ClusterRoleBinding
  - group: scheduling.k8s.io
    kind: PriorityClass
    name: autoscaler-arc
  namespaceResourceBlacklist:
  - group: argoproj.io
    kind: '*'
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: autoscaler-base
  namespace: argocd
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-wave: '-2'
spec:
  sourceRepos:
  - https://github.com/example-org/fleet.git
  destinations:
  - name: aws-east
    namespace: arc-systems
  - name: aws-east
    namespace: autoscaler-system
  - name: aws-east
    namespace: ci-runners
  - name: aws-east
    namespace: ci-runners-*
  - name: lab
    namespace: arc-systems
  - name: lab
    namespace: autoscaler-system
  - name: lab
    namespace: ci-runners
  - name: lab
    namespace: ci-runners-*
  clusterResourceWhitelist:
  - group: ''
    kind: Namespace
    name: autoscaler-system
  - group: ''
    kind: Namespace
    name: ci-runners
  - group: ''
    kind: Namespace
    name: ci-runners-*
  - group: admissionregistration.k8s.io
    kind: ValidatingAdmissionPolicy
    name: autoscaler-*
  - group: admissionregistration.k8s.io
    kind: ValidatingAdmissionPolicyBinding
    name: autoscaler-*
  - group: rbac.authorization.k8s.io
    kind: ClusterRole
    name: autoscaler-nodes
  - group: rbac.authorization.k8s.io
    kind: ClusterRoleBinding
    name: autoscaler-nodes
  namespaceResourceWhitelist:
  - group: ''
    kind: LimitRange
  - group: ''
    kind: ResourceQuota
  - group: ''
    kind: ServiceAccount
  - group: networking.k8s.io
    kind: NetworkPolicy
  - group: policy
    kind: PodDisruptionBudget
  - group: rbac.authorization.k8s.io
    kind: Role
  - group: rbac.authorization.k8s.io
    kind: RoleBinding
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: autoscaler-gpu
  namespace: argocd
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-wave: '-2'
spec:
  sourceRepos:
  - https://github.com/example-org/fleet.git
  destinations:
  - name: aws-east
    namespace: autoscaler-gpu
  clusterResourceWhitelist:
  - group: ''
    kind: Namespace
    name: autoscaler-gpu
  namespaceResourceWhitelist:
  - group: apps
    kind: DaemonSet
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: autoscaler-pools
  namespace: argocd
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-wave: '-2'
spec:
  sourceRepos:
  - https://github.com/example-org/fleet.git
  destinations:
  - name: aws-east
    namespace: ci-runners
  - name: aws-east
    namespace: ci-runners-*
  - name: lab
    namespace: ci-runners
  - name: lab
    namespace: ci-runners-*
  namespaceResourceWhitelist:
  - group: ''
    kind: PodTemplate
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: autoscaler-telemetry
  namespace: argocd
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-wave: '-2'
spec:
  sourceRepos:
  - https://github.com/example-org/fleet.git
  destinations:
  - name: aws-east
    namespace: arc-systems
  - name: aws-east
    namespace: autoscaler-telemetry
  - name: aws-east
    namespace: ci-runners
  - name: lab
    namespace: arc-systems
  - name: lab
    namespace: autoscaler-telemetry
  - name: lab
    namespace: ci-runners
  clusterResourceWhitelist:
  - group: ''
    kind: Namespace
    name: autoscaler-telemetry
  - group: rbac.authorization.k8s.io
    kind: ClusterRole
    name: autoscaler-node-agent
  - group: rbac.authorization.k8s.io
    kind: ClusterRoleBinding
    name: autoscaler-node-agent
  namespaceResourceWhitelist:
  - group: ''
    kind: ConfigMap
  - group: ''
    kind: ServiceAccount
  - group: apps
    kind: DaemonSet
  - group: apps
    kind: Deployment
  - group: external-secrets.io
    kind: ExternalSecret
  - group: rbac.authorization.k8s.io
    kind: Role
  - group: rbac.authorization.k8s.io
    kind: RoleBinding
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: autoscaler-hub-namespaces
  namespace: argocd
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-wave: '-2'
spec:
  sourceRepos:
  - https://github.com/example-org/fleet.git
  destinations:
  - server: https://kubernetes.default.svc
    namespace: autoscaler
  clusterResourceWhitelist:
  - group: ''
    kind: Namespace
    name: autoscaler
  - group: ''
    kind: Namespace
    name: autoscaler-monitoring
  namespaceResourceBlacklist:
  - group: '*'
    kind: '*'
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: autoscaler-hub-autoscaler-inputs
  namespace: argocd
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-wave: '-2'
spec:
  sourceRepos:
  - https://github.com/example-org/fleet.git
  destinations:
  - server: https://kubernetes.default.svc
    namespace: autoscaler
  namespaceResourceWhitelist:
  - group: ''
    kind: ConfigMap
  - group: external-secrets.io
    kind: ExternalSecret
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: autoscaler-hub-autoscaler
  namespace: argocd
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-wave: '-2'
spec:
  sourceRepos:
  - https://github.com/example-org/fleet.git
  destinations:
  - server: https://kubernetes.default.svc
    namespace: autoscaler
  namespaceResourceBlacklist:
  - group: argoproj.io
    kind: '*'
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: autoscaler-hub-collector
  namespace: argocd
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-wave: '-2'
spec:
  sourceRepos:
  - https://github.com/example-org/fleet.git
  destinations:
  - server: https://kubernetes.default.svc
    namespace: autoscaler
  namespaceResourceWhitelist:
  - group: ''
    kind: ConfigMap
  - group: ''
    kind: Service
  - group: apps
    kind: Deployment
  - group: external-secrets.io
    kind: ExternalSecret
  - group: policy
    kind: PodDisruptionBudget
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: autoscaler-hub-alerts
  namespace: argocd
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-wave: '-2'
spec:
  sourceRepos:
  - https://github.com/example-org/fleet.git
  destinations:
  - server: https://kubernetes.default.svc
    namespace: autoscaler-monitoring
  namespaceResourceWhitelist:
  - group: ''
    kind: ConfigMap
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: autoscaler-hub-kargo
  namespace: argocd
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-wave: '-2'
spec:
  sourceRepos:
  - https://github.com/example-org/fleet.git
  destinations:
  - server: https://kubernetes.default.svc
    namespace: autoscaler-promotion
  clusterResourceWhitelist:
  - group: ''
    kind: Namespace
    name: autoscaler-promotion
  - group: kargo.akuity.io
    kind: Project
    name: autoscaler-promotion
  namespaceResourceWhitelist:
  - group: external-secrets.io
    kind: ExternalSecret
  - group: kargo.akuity.io
    kind: ProjectConfig
  - group: kargo.akuity.io
    kind: PromotionTask
  - group: kargo.akuity.io
    kind: Stage
  - group: kargo.akuity.io
    kind: Warehouse
