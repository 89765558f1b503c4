"""The fleet that the demo runs when it is given none."""

from datetime import date, timedelta

from autoscaler.fleet import Fleet, check_fleet


def demo_fleet(today: date) -> Fleet:
    def grant(amount: int, days: int) -> str:
        return f"{{amount: {amount}, starts: {today}, expires: {today + timedelta(days=days)}}}"

    text = f"""
version: 1
github: {{url: https://github.com/example-org}}
scheduling: {{strategy: proportional}}
accounts:
  aws: {{grants: [{grant(60000, 120)}]}}
  gcp: {{grants: [{grant(9000, 30)}]}}
  azure: {{grants: [{grant(36000, 180)}]}}
clusters:
  aws-east:
    provider: aws
    account: aws
    capacity: {{cpu: 960, nvidia.com/gpu: 16}}
    pools:
      linux.2xlarge: {{price_per_hour: 0.34}}
      linux.12xlarge: {{price_per_hour: 2.04}}
      linux.gpu.1: {{price_per_hour: 1.62}}
  gcp-central:
    provider: gcp
    account: gcp
    capacity: {{cpu: 640, nvidia.com/gpu: 8}}
    pools:
      linux.2xlarge: {{price_per_hour: 0.31}}
      linux.12xlarge: {{price_per_hour: 1.88}}
      linux.gpu.1: {{price_per_hour: 1.45}}
  azure-west:
    provider: azure
    account: azure
    capacity: {{cpu: 480}}
    pools:
      linux.2xlarge: {{price_per_hour: 0.38}}
      linux.12xlarge: {{price_per_hour: 2.30}}
pools:
  linux.2xlarge: {{resources: {{cpu: 8, memory: 16Gi}}}}
  linux.12xlarge: {{resources: {{cpu: 48, memory: 96Gi}}}}
  linux.gpu.1: {{resources: {{cpu: 16, memory: 64Gi, nvidia.com/gpu: 1}}}}
"""
    return check_fleet(text.encode(), "the demo's fleet").require()
