# Another organisation, whose workflows use the same labels.
pools:
  labs.2xlarge:
    extends: x86
    resources: {cpu: 8, memory: 16Gi}
    github_target: labs
    scale_set_name: linux.2xlarge
  labs.12xlarge: {extends: linux.12xlarge, github_target: labs, scale_set_name: linux.12xlarge}
  labs.t4.1: {extends: linux.t4.1, github_target: labs, scale_set_name: linux.t4.1, max_runners: 8}
