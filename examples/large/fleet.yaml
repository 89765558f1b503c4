# 50 pools on 10 clusters. Teams own the files under teams/, and sponsors those under sponsors/.
#
# A pool says what it is, with tags. A cluster says which tags it serves, and on which nodes.
# So a new pool needs no change to a cluster, and a new cluster none to a pool.
version: 1
include: [teams/*.yaml, sponsors/*.yaml]

github:
  url: https://github.com/example-org
  runner_group: multicloud
  targets:
    labs: {url: https://github.com/example-labs}
hub: {url: https://ci.example.com}

defaults:
  pool:
    container_mode: kubernetes-novolume
    runner_resources: {cpu: 750m, memory: 1Gi}
  offer:
    max_starting: 100

pools:
  x86: {abstract: true, tags: x86, node_selector: {kubernetes.io/arch: amd64}}
  arm: {abstract: true, tags: arm, node_selector: {kubernetes.io/arch: arm64}}
  gpu:
    abstract: true
    reserve: true
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    job_pod:
      spec:
        volumes: [{name: shm, emptyDir: {medium: Memory}}]
        containers:
          - name: $job
            volumeMounts: [{name: shm, mountPath: /dev/shm}]

clusters:
  cloud:
    abstract: true
    node_pools:
      x86: {capacity: {cpu: 6000}, node_selector: {example.com/nodes: x86}}
      arm: {capacity: {cpu: 1500}, node_selector: {example.com/nodes: arm}}
      t4: {capacity: {nvidia.com/gpu: 200}, node_selector: {example.com/nodes: t4}}
      l4: {capacity: {nvidia.com/gpu: 64}, node_selector: {example.com/nodes: l4}}
    offers:
      - {tags: x86, node_pool: x86}
      - {tags: arm, node_pool: arm}
      # A GPU job's small runner pod stays off the GPU nodes. Their images are huge.
      - {tags: t4, node_pool: t4, runner_node_pool: x86, max_starting: 20}
      - {tags: l4, node_pool: l4, runner_node_pool: x86, max_starting: 20}
