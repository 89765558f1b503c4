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
    resources: {cpu: 4, memory: 8Gi}
