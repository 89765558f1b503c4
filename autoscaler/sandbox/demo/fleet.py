"""The fleet that the demo runs when it is given none."""

from datetime import date, timedelta

from autoscaler.fleet import Fleet, check_fleet

PAST_DAYS = 42
"""How long ago its grants began."""


def demo_fleet(today: date) -> Fleet:
    def grant(amount: int, days_left: int) -> str:
        starts, expires = today - timedelta(PAST_DAYS), today + timedelta(days_left)
        return f"{{amount: {amount}, starts: {starts}, expires: {expires}}}"

    text = f"""
version: 1
github: {{url: https://github.com/example-org}}
scheduling: {{strategy: proportional}}
accounts:
  aws:
    sponsor: Example Foundation
    grants: [{grant(60000, 78)}]
    cash_limit_per_month: 5000
  gcp:
    sponsor: Sample Labs
    grants: [{grant(18000, 26)}]
  azure:
    sponsor: Placeholder Inc.
    grants: [{grant(30000, 108)}]
clusters:
  aws-east:
    provider: aws
    region: us-east-1
    owner: ci-team
    account: aws
    capacity: {{cpu: 960, memory: 3840Gi, nvidia.com/gpu: 16}}
    pools:
      linux.2xlarge: {{price_per_hour: 0.34}}
      linux.12xlarge: {{price_per_hour: 2.04}}
      linux.gpu.1: {{price_per_hour: 1.62}}
  gcp-central:
    provider: gcp
    region: us-central1
    owner: sample-labs
    account: gcp
    capacity: {{cpu: 640, memory: 2560Gi, nvidia.com/gpu: 8}}
    pools:
      linux.2xlarge: {{price_per_hour: 0.31}}
      linux.12xlarge: {{price_per_hour: 1.88}}
      linux.gpu.1: {{price_per_hour: 1.45}}
  azure-west:
    provider: azure
    region: westus2
    owner: placeholder-ops
    account: azure
    capacity: {{cpu: 480, memory: 1920Gi}}
    pools:
      linux.2xlarge: {{price_per_hour: 0.38}}
      linux.12xlarge: {{price_per_hour: 2.30}}
pools:
  linux.2xlarge: {{resources: {{cpu: 8, memory: 16Gi}}}}
  linux.12xlarge: {{resources: {{cpu: 48, memory: 96Gi}}}}
  linux.gpu.1: {{resources: {{cpu: 16, memory: 64Gi, nvidia.com/gpu: 1}}}}
"""
    return check_fleet(text.encode(), "the demo's fleet").require()
