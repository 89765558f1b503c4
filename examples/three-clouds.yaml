# Three sponsors' credit. Each cluster offers the pools that its rules select, at prices that
# follow from its rates.
version: 1
github: {url: https://github.com/example-org}
hub: {url: https://ci.example.com}

accounts:
  aws:
    grants: [{amount: 60000, starts: 2026-01-01, expires: 2030-01-01}]
    cash_limit_per_month: 5000
  gcp:
    grants: [{amount: 40000, starts: 2026-01-01, expires: 2030-01-01}]
  azure:
    grants: [{amount: 25000, starts: 2026-01-01, expires: 2030-01-01}]

clusters:
  aws-east:
    provider: aws
    region: us-east-1
    account: aws
    capacity: {cpu: 2000, nvidia.com/gpu: 32}
    rates: {cpu: 0.034, memory: 0.0045, nvidia.com/gpu: 0.6}
    offers: [{match: "*"}]
  gcp-central:
    provider: gcp
    region: us-central1
    account: gcp
    capacity: {cpu: 1200, nvidia.com/gpu: 16}
    rates: {cpu: 0.031, memory: 0.0042, nvidia.com/gpu: 0.55}
    offers: [{match: "*"}]
    pools:
      linux.gpu.1: {price_per_hour: 1.2, max_runners: 12}  # a negotiated price
  azure-west:
    provider: azure
    region: westus2
    account: azure
    capacity: {cpu: 800}
    rates: {cpu: 0.036, memory: 0.005}
    offers: [{exclude_tags: gpu}]

pools:
  linux.2xlarge:
    resources: {cpu: 8, memory: 16Gi}
    min_idle: 2
  linux.12xlarge:
    resources: {cpu: 48, memory: 96Gi}
  linux.docker:
    resources: {cpu: 8, memory: 32Gi}
    container_mode: dind
  linux.gpu.1:
    tags: gpu
    resources: {cpu: 16, memory: 64Gi, nvidia.com/gpu: 1}
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
