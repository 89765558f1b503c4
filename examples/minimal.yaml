# One pool on one cluster that costs nothing.
version: 1
github: {url: https://github.com/example-org}
hub: {url: https://ci.example.com}
clusters:
  lab:
    capacity: {cpu: 256}
    pools: {linux: {}}
pools:
  linux:
    image: ghcr.io/actions/actions-runner:2.336.0
    resources: {cpu: 4, memory: 8Gi}
