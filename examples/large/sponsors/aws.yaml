accounts:
  aws:
    sponsor: Example Foundation
    grants: [{amount: 900000, starts: 2026-01-01, expires: 2030-01-01}]
    cash_limit_per_month: 20000

clusters:
  aws-east:
    extends: cloud
    provider: aws
    region: us-east-1
    account: aws
    capacity: {cpu: 9000}
    rates: {cpu: 0.034, memory: 0.0045}
    node_pools:
      arm: {rates: {cpu: 0.027}}
      t4: {rates: {nvidia.com/gpu: 0.35}}
      l4: {rates: {nvidia.com/gpu: 0.6}}
  aws-west: {extends: aws-east, region: us-west-2, capacity: {cpu: 6000}}
  aws-ohio:
    extends: aws-east
    region: us-east-2
    node_pools:
      h100:
        capacity: {nvidia.com/gpu: 8}
        node_selector: {example.com/nodes: h100}
        rates: {nvidia.com/gpu: 5.1}
    offers: [{tags: h100, node_pool: h100, runner_node_pool: x86}]
    pools:
      linux.h100.8: {price_per_hour: 44}  # the whole machine, at its own price
  aws-europe: {extends: aws-east, region: eu-west-1, cordoned: true}  # being set up
