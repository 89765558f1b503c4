pools:
  linux.2xlarge:
    extends: x86
    resources: {cpu: 8, memory: 16Gi}
    labels: [lf.linux.2xlarge]
    min_idle: 2
    min_idle_schedule: [{days: mon-fri, hours: 13-23, min_idle: 10}]
  linux.large: {extends: x86, resources: {cpu: 2, memory: 4Gi}}
  linux.xlarge: {extends: x86, resources: {cpu: 4, memory: 8Gi}}
  linux.4xlarge: {extends: x86, resources: {cpu: 16, memory: 32Gi}}
  linux.8xlarge: {extends: x86, resources: {cpu: 32, memory: 64Gi}}
  linux.12xlarge: {extends: x86, resources: {cpu: 48, memory: 96Gi}}
  linux.16xlarge: {extends: x86, resources: {cpu: 64, memory: 128Gi}}
  linux.24xlarge: {extends: x86, resources: {cpu: 96, memory: 192Gi}}

  linux.memory.xlarge: {extends: x86, resources: {cpu: 4, memory: 32Gi}}
  linux.memory.2xlarge: {extends: x86, resources: {cpu: 8, memory: 64Gi}}
  linux.memory.4xlarge: {extends: x86, resources: {cpu: 16, memory: 128Gi}}
  linux.memory.8xlarge: {extends: x86, resources: {cpu: 32, memory: 256Gi}}
  linux.memory.12xlarge: {extends: x86, resources: {cpu: 48, memory: 384Gi}}
  linux.memory.16xlarge: {extends: x86, resources: {cpu: 64, memory: 512Gi}}

  linux.arm64.large: {extends: arm, resources: {cpu: 2, memory: 8Gi}}
  linux.arm64.xlarge: {extends: arm, resources: {cpu: 4, memory: 16Gi}}
  linux.arm64.2xlarge: {extends: arm, resources: {cpu: 8, memory: 32Gi}}
  linux.arm64.4xlarge: {extends: arm, resources: {cpu: 16, memory: 64Gi}}
  linux.arm64.8xlarge: {extends: arm, resources: {cpu: 32, memory: 128Gi}}
  linux.arm64.12xlarge: {extends: arm, resources: {cpu: 48, memory: 192Gi}}
  linux.arm64.16xlarge: {extends: arm, resources: {cpu: 64, memory: 256Gi}}

  # Plain shell jobs, which need no job container.
  linux.lint: {extends: x86, container_mode: none, resources: {cpu: 2, memory: 4Gi}, priority: 1}
  # Checkouts too large to copy between pods.
  linux.monorepo:
    extends: linux.4xlarge
    container_mode: kubernetes
    work_volume: {size: 200Gi}
