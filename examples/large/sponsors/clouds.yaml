accounts:
  gcp:
    grants: [{amount: 400000, starts: 2026-01-01, expires: 2030-01-01}]
  azure:
    grants: [{amount: 250000, starts: 2026-01-01, expires: 2030-01-01}]

clusters:
  gcp-central:
    extends: cloud
    provider: gcp
    region: us-central1
    account: gcp
    rates: {cpu: 0.031, memory: 0.0042, nvidia.com/gpu: 0.5}
    node_pools:
      a100:
        capacity: {nvidia.com/gpu: 32}
        node_selector: {example.com/nodes: a100}
        rates: {nvidia.com/gpu: 2.9}
    offers: [{tags: a100, node_pool: a100, runner_node_pool: x86}]
  gcp-europe: {extends: gcp-central, region: europe-west4, weight: 0.5}
  azure-east:
    extends: cloud
    provider: azure
    region: eastus
    account: azure
    rates: {cpu: 0.036, memory: 0.005, nvidia.com/gpu: 0.45}
    exclude: ["*.l4*", "*.arm64*"]
