pools:
  # Release jobs hold signing keys: a runner group and a namespace of their own, and no donor.
  release: {abstract: true, runner_group: release, trust: owned, priority: 10}
  release.linux.4xlarge: {extends: [linux.4xlarge, release]}
  release.linux.24xlarge: {extends: [linux.24xlarge, release]}
  release.linux.arm64: {extends: [linux.arm64.8xlarge, release]}
  release.linux.l4: {extends: [linux.l4.1, release]}
  release.docker: {extends: [docker.linux.4xlarge, release]}

  docker.linux.4xlarge:
    extends: linux.4xlarge
    container_mode: dind
    runner_pod:
      spec:
        containers: [{name: runner, env: [{name: DOCKER_BUILDKIT, value: 1}]}]
  docker.linux.12xlarge: {extends: docker.linux.4xlarge, resources: {cpu: 48, memory: 96Gi}}
  docker.linux.arm64: {extends: linux.arm64.4xlarge, container_mode: dind}
