version: 1
github: {url: "https://github.com/example-org"}
hub: {url: "https://ci.example.com"}
scheduling: {strategy: proportional}
maintenance:
  train: {starts: "2026-03-04 10:00", every: 30d}
accounts:
  aws:
    sponsor: Example Cloud
    grants: [{amount: 4000, starts: 2026-01-01, expires: 2026-09-01}]
    cash_limit_per_month: 500
  gcp:
    grants: [{amount: 900, starts: 2026-02-01, expires: 2026-05-01}]
pools:
  cpu: {resources: {cpu: 8, memory: 16Gi}, image: "registry.example.com/runner:2"}
  gpu: {resources: {cpu: 8, nvidia.com/gpu: 1}, image: "registry.example.com/runner:2", max_runners: 1}
clusters:
  east:
    account: aws
    capacity: {cpu: 256}
    pools: {cpu: {price_per_hour: 0.34}, gpu: {price_per_hour: 1.2}}
  west:
    account: gcp
    pools: {cpu: {price_per_hour: 0.3}}
  lab:
    trust: donated
    pools: {cpu: {}}
  gone:
    trust: donated
    pools: {cpu: {}}
