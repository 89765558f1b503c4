# As `kubectl get autoscalingrunnersets -A -o yaml` prints them, less most metadata.
apiVersion: v1
kind: List
items:
  - apiVersion: actions.github.com/v1alpha1
    kind: AutoscalingRunnerSet
    metadata:
      name: linux.2xlarge
      namespace: arc-runners
      annotations: {runner-scale-set-id: "11"}
      labels: {app.kubernetes.io/version: 0.14.2}
    spec:
      githubConfigUrl: https://github.com/example-org
      githubConfigSecret: github-app
      runnerGroup: aws
      minRunners: 2
      maxRunners: 200
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: linux.2xlarge-gha-rs-no-permission
          nodeSelector:
            karpenter.sh/nodepool: runners
          containers:
            - name: runner
              image: ghcr.io/actions/actions-runner:latest
              command: [/home/runner/run.sh]
              resources:
                limits: {cpu: "8", memory: 16Gi}
                requests: {cpu: "8", memory: 16Gi}
  - apiVersion: actions.github.com/v1alpha1
    kind: AutoscalingRunnerSet
    metadata:
      name: linux.docker
      namespace: arc-runners
      annotations: {runner-scale-set-id: "12"}
      labels: {app.kubernetes.io/version: 0.14.2}
    spec:
      githubConfigUrl: https://github.com/example-org
      githubConfigSecret: github-app
      runnerGroup: aws
      maxRunners: 40
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: linux.docker-gha-rs-no-permission
          nodeSelector:
            karpenter.sh/nodepool: runners
          initContainers:
            - name: init-dind-externals
              image: ghcr.io/actions/actions-runner:latest
              command: [cp]
              args: [-r, /home/runner/externals/., /home/runner/tmpDir/]
              volumeMounts:
                - {name: dind-externals, mountPath: /home/runner/tmpDir}
            - name: dind
              image: docker:dind
              args: [dockerd, "--host=unix:///var/run/docker.sock", --group=$(DOCKER_GROUP_GID)]
              env:
                - {name: DOCKER_GROUP_GID, value: "123"}
              securityContext:
                privileged: true
              restartPolicy: Always
              startupProbe:
                exec: {command: [docker, info]}
                initialDelaySeconds: 0
                failureThreshold: 24
                periodSeconds: 5
              volumeMounts:
                - {name: work, mountPath: /home/runner/_work}
                - {name: dind-sock, mountPath: /var/run}
                - {name: dind-externals, mountPath: /home/runner/externals}
          containers:
            - name: runner
              image: ghcr.io/actions/actions-runner:latest
              command: [/home/runner/run.sh]
              env:
                - {name: DOCKER_HOST, value: "unix:///var/run/docker.sock"}
                - {name: RUNNER_WAIT_FOR_DOCKER_IN_SECONDS, value: "120"}
              resources:
                limits: {cpu: "4", memory: 16Gi}
              volumeMounts:
                - {name: work, mountPath: /home/runner/_work}
                - {name: dind-sock, mountPath: /var/run}
          volumes:
            - {name: dind-sock, emptyDir: {}}
            - {name: dind-externals, emptyDir: {}}
            - {name: work, emptyDir: {}}
