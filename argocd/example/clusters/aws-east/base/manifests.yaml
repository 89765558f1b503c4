# Written by 'autoscaler render'. Edit the fleet file instead.
---
apiVersion: v1
kind: Namespace
metadata:
  name: autoscaler-system
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: autoscaler
  namespace: autoscaler-system
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: autoscaler-doctor
  namespace: arc-systems
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
rules:
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - list
- apiGroups:
  - actions.github.com
  resources:
  - autoscalinglisteners
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: autoscaler-doctor
  namespace: arc-systems
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-wave: '2'
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: autoscaler-doctor
subjects:
- kind: ServiceAccount
  name: autoscaler
  namespace: autoscaler-system
- kind: ServiceAccount
  name: autoscaler
  namespace: autoscaler-access
- kind: Group
  apiGroup: rbac.authorization.k8s.io
  name: multicloud-autoscaler
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: autoscaler-nodes
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
rules:
- apiGroups:
  - ''
  resources:
  - nodes
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - namespaces
  resourceNames:
  - kube-system
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: autoscaler-nodes
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: autoscaler-nodes
subjects:
- kind: ServiceAccount
  name: autoscaler
  namespace: autoscaler-system
- kind: ServiceAccount
  name: autoscaler
  namespace: autoscaler-access
- kind: Group
  apiGroup: rbac.authorization.k8s.io
  name: multicloud-autoscaler
---
apiVersion: v1
kind: Namespace
metadata:
  name: ci-runners
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
    pod-security.kubernetes.io/enforce: baseline
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: runner
  namespace: ci-runners
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: autoscaler
  namespace: ci-runners
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
rules:
- apiGroups:
  - actions.github.com
  resources:
  - ephemeralrunners
  verbs:
  - create
  - delete
  - list
  - patch
  - watch
- apiGroups:
  - actions.github.com
  resources:
  - ephemeralrunners/status
  verbs:
  - patch
- apiGroups:
  - ''
  resources:
  - pods
  verbs:
  - create
  - delete
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - podtemplates
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - secrets
  resourceNames:
  - autoscaler-gateway
  verbs:
  - create
  - patch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  resourceNames:
  - arc-controller
  verbs:
  - get
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  resourceNames:
  - arc-controller
  verbs:
  - get
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - resourcequotas
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: autoscaler
  namespace: ci-runners
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-wave: '2'
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: autoscaler
subjects:
- kind: ServiceAccount
  name: autoscaler
  namespace: autoscaler-system
- kind: ServiceAccount
  name: autoscaler
  namespace: autoscaler-access
- kind: Group
  apiGroup: rbac.authorization.k8s.io
  name: multicloud-autoscaler
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: arc-controller
  namespace: ci-runners
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
rules:
- apiGroups:
  - ''
  resources:
  - pods
  verbs:
  - create
  - delete
- apiGroups:
  - ''
  resources:
  - secrets
  verbs:
  - create
  - delete
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: arc-controller
  namespace: ci-runners
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-wave: '2'
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: arc-controller
subjects:
- kind: ServiceAccount
  name: arc-gha-rs-controller
  namespace: arc-systems
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: runners
  namespace: ci-runners
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
spec:
  minAvailable: 1000000
  selector:
    matchLabels:
      app.kubernetes.io/managed-by: multicloud-autoscaler
    matchExpressions:
    - key: multicloud-autoscaler/placeholder
      operator: DoesNotExist
    - key: multicloud-autoscaler/probe
      operator: DoesNotExist
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: runners
  namespace: ci-runners
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
spec:
  podSelector: {}
  policyTypes:
  - Ingress
  - Egress
  egress:
  - to:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: kube-system
      podSelector:
        matchExpressions:
        - key: k8s-app
          operator: In
          values:
          - kube-dns
          - coredns
          - node-local-dns
    - ipBlock:
        cidr: 169.254.20.10/32
    - ipBlock:
        cidr: 169.254.25.10/32
    - ipBlock:
        cidr: 169.254.10.10/31
    - ipBlock:
        cidr: 10.0.0.0/8
    - ipBlock:
        cidr: 100.64.0.0/10
        except:
        - 100.100.100.200/32
    - ipBlock:
        cidr: 172.16.0.0/12
    - ipBlock:
        cidr: 192.168.0.0/16
    - ipBlock:
        cidr: 198.18.0.0/15
    - ipBlock:
        cidr: 240.0.0.0/4
    - ipBlock:
        cidr: fc00::/7
        except:
        - fd00:42::42/128
        - fd00:c1::a9fe:a9fe/128
        - fd00:100::100:200/128
        - fd00:ec2::/64
        - fd00:a9fe:a9fe::1/128
        - fd20:ce::254/128
    ports:
    - protocol: UDP
      port: 53
    - protocol: TCP
      port: 53
  - to:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: autoscaler-telemetry
    ports:
    - protocol: TCP
      port: 4317
    - protocol: TCP
      port: 4318
  - to:
    - ipBlock:
        cidr: 0.0.0.0/0
        except:
        - 0.0.0.0/8
        - 10.0.0.0/8
        - 100.64.0.0/10
        - 127.0.0.0/8
        - 168.63.129.16/32
        - 169.254.0.0/16
        - 172.16.0.0/12
        - 192.0.0.0/24
        - 192.168.0.0/16
        - 198.18.0.0/15
        - 224.0.0.0/4
        - 240.0.0.0/4
    - ipBlock:
        cidr: 2000::/3
        except:
        - 2001::/32
        - 2002::/16
    - ipBlock:
        cidr: 64:ff9b::/96
        except:
        - 64:ff9b::/104
        - 64:ff9b::a00:0/104
        - 64:ff9b::6440:0/106
        - 64:ff9b::7f00:0/104
        - 64:ff9b::a83f:8110/128
        - 64:ff9b::a9fe:0/112
        - 64:ff9b::ac10:0/108
        - 64:ff9b::c000:0/120
        - 64:ff9b::c0a8:0/112
        - 64:ff9b::c612:0/111
        - 64:ff9b::e000:0/100
        - 64:ff9b::f000:0/100
---
apiVersion: v1
kind: LimitRange
metadata:
  name: quota-defaults
  namespace: ci-runners
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
spec:
  limits:
  - type: Container
    defaultRequest:
      cpu: '0'
      memory: '0'
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: runners
  namespace: ci-runners
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
  annotations:
    argocd.argoproj.io/sync-wave: '1'
spec:
  hard:
    pods: '2000'
    requests.cpu: '8000'
    requests.memory: 18048Gi
    requests.nvidia.com/gpu: '32'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: autoscaler-pods-aws-east
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - '*'
      resources:
      - pods
      - pods/ephemeralcontainers
      operations:
      - CREATE
      - UPDATE
      scope: Namespaced
    - apiGroups:
      - actions.github.com
      apiVersions:
      - '*'
      resources:
      - ephemeralrunners
      operations:
      - CREATE
      - UPDATE
      scope: Namespaced
  matchConditions:
  - name: spec-is-new
    expression: oldObject == null || dyn(object).spec != dyn(oldObject).spec
  variables:
  - name: runner
    expression: request.kind.kind == 'EphemeralRunner'
  - name: spec
    expression: 'variables.runner ? dyn(object).spec.?spec.orValue({}) : dyn(object).spec'
  - name: whole
    expression: variables.runner || oldObject == null
  - name: before
    expression: 'variables.whole ? [] : dyn(oldObject).spec.?containers.orValue([]) + dyn(oldObject).spec.?initContainers.orValue([]) + dyn(oldObject).spec.?ephemeralContainers.orValue([])'
  - name: containers
    expression: (variables.spec.?containers.orValue([]) + variables.spec.?initContainers.orValue([]) + variables.spec.?ephemeralContainers.orValue([])).filter(c, !variables.before.exists(b, b.name == c.name && b.image == c.image))
  - name: volumes
    expression: 'variables.whole ? variables.spec.?volumes.orValue([]) : []'
  - name: hooked
    expression: "!variables.runner && (request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':') || object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'Job'))"
  - name: pool
    expression: "variables.hooked ? '' : dyn(object).spec.?metadata.?labels[?'multicloud-autoscaler/pool'].orValue(dyn(object).metadata.?labels[?'multicloud-autoscaler/pool'].orValue(''))"
  - name: grants
    expression: "dyn([]).filter(g, request.namespace in g.namespaces && (!has(g.pools) || (variables.pool != '' ? variables.pool in g.pools : g.prefixes.exists(p, object.metadata.name.startsWith(p)))))"
  - name: confined
    expression: "variables.grants.exists(g, has(g.privileged)) ? [] : variables.containers.filter(c, !(c.name == 'dind' && variables.grants.exists(g, has(g.dind)) && c in variables.spec.?initContainers.orValue([])))"
  - name: secrets
    expression: "[variables.whole ? variables.spec.?imagePullSecrets.orValue([]).map(s, s.?name.orValue('')) : []] + variables.containers.map(c, c.?envFrom.orValue([]).map(e, e.?secretRef.?name.orValue(''))) + variables.containers.map(c, c.?env.orValue([]).map(e, e.?valueFrom.?secretKeyRef.hasValue(), e.valueFrom.secretKeyRef).map(r, variables.runner || variables.hooked || r.key != 'jitToken' || r.?name.orValue('') != object.metadata.name, r.?name.orValue(''))) + variables.volumes.map(v, v.?projected.?sources.orValue([]).map(s, s.?secret.?name.orValue(''))) + variables.volumes.map(v, [\"secret\", \"azureFile\"].map(k, v[?k].?secretName.orValue(''))) + variables.volumes.map(v, [\"cephfs\", \"cinder\", \"flexVolume\", \"iscsi\", \"rbd\", \"scaleIO\", \"storageos\"].map(k, v[?k].?secretRef.?name.orValue(''))) + [variables.volumes.map(v, v.?csi.?nodePublishSecretRef.?name.orValue(''))] + variables.volumes.map(v, v.?csi.?volumeAttributes.orValue({}).map(k, k.lowerAscii() == 'secretname', v.csi.volumeAttributes[k]))"
  - name: account
    expression: variables.spec.?serviceAccountName.orValue(variables.spec.?serviceAccount.orValue('default'))
  validations:
  - expression: variables.confined.all(c, !c.?securityContext.?privileged.orValue(false))
    message: "[privileged] no container may be privileged unless the pool's 'allow' declares it"
  - expression: variables.confined.all(c, c.?securityContext.?capabilities.?add.orValue([]).all(a, a in ["AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"] || variables.grants.exists(g, a in g.?capabilities.orValue([]))))
    message: "[capabilities] no capability beyond the baseline may be added unless the pool's 'allow' declares it"
  - expression: '!variables.whole || variables.grants.exists(g, has(g.host_namespaces)) || ["hostNetwork", "hostPID", "hostIPC"].all(k, !variables.spec[?k].orValue(false))'
    message: "[host_namespaces] no namespace of the node may be shared unless the pool's 'allow' declares it"
  - expression: variables.volumes.all(v, !has(v.gitRepo)) && variables.volumes.all(v, !has(v.hostPath) || !('..' in v.hostPath.path.split('/')) && variables.grants.exists(g, g.?host_paths.orValue([]).exists(p, (v.hostPath.path + '/').startsWith(p))))
    message: "[host_paths] no path of the node may be mounted unless the pool's 'allow' declares it, and never a gitRepo"
  - expression: variables.secrets.all(names, names.all(s, s == '' || variables.grants.exists(g, s in g.?secrets.orValue([])) || variables.hooked && s.matches('.-secret-[0-9a-f]{8}$') && object.metadata.name.startsWith(s.substring(0, s.size() - 16))))
    message: "[secrets] no Secret may be used unless the pool's 'allow' declares it, and never autoscaler-gateway"
  - expression: "!variables.whole || variables.account == 'runner' || !variables.runner && variables.account == 'default' || variables.grants.exists(g, variables.account in g.?service_accounts.orValue([]))"
    message: "[service_accounts] no service account but 'runner' may be used unless the pool's 'allow' declares it"
  - expression: variables.containers.all(c, c in variables.spec.?ephemeralContainers.orValue([]) || ['requests', 'limits'].exists(k, c.?resources[?k].orValue({}).size() > 0))
    message: '[resources] every container needs resources'
  - expression: variables.hooked || variables.containers.map(c, c.?image.orValue('')).all(i, i.matches('@[a-z0-9]+:[0-9a-f]{32,}$|:[A-Za-z0-9_][A-Za-z0-9_.-]*$') && !i.endsWith(':latest'))
    message: "[images] every image needs a digest, or a tag other than 'latest'"
  - expression: "!variables.whole || !variables.spec.?priorityClassName.orValue('').startsWith('system-')"
    message: "[priority] no pod may have one of the system's priority classes"
  - expression: "!variables.runner || [dyn(object).spec].all(s, (s.githubConfigUrl in [\"https://ci.example.com/gateway\"] || request.dryRun && s.githubConfigUrl == 'https://x/y') && s.githubConfigSecret == 'autoscaler-gateway' && s.all(k, k in [\"githubConfigUrl\", \"githubConfigSecret\", \"runnerScaleSetId\", \"metadata\", \"spec\"])) && !(object.metadata.name in [\"autoscaler-gateway\"])"
    message: "[gateway] a runner must use the gateway under hub.url and Secret autoscaler-gateway, set no proxy, TLS, vault or other field, and not have a Secret's name"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: autoscaler-pods-aws-east
  labels:
    app.kubernetes.io/managed-by: multicloud-autoscaler
spec:
  policyName: autoscaler-pods-aws-east
  validationActions:
  - Deny
  matchResources:
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: In
        values:
        - ci-runners
    objectSelector: {}
