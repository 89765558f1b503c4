pools:
  linux.t4.1: {extends: gpu, tags: t4, resources: {cpu: 8, memory: 28Gi, nvidia.com/gpu: 1}}
  linux.t4.2: {extends: gpu, tags: t4, resources: {cpu: 16, memory: 56Gi, nvidia.com/gpu: 2}}
  linux.t4.4: {extends: gpu, tags: t4, resources: {cpu: 32, memory: 112Gi, nvidia.com/gpu: 4}}
  linux.l4.1: {extends: gpu, tags: l4, resources: {cpu: 12, memory: 44Gi, nvidia.com/gpu: 1}}
  linux.l4.2: {extends: gpu, tags: l4, resources: {cpu: 24, memory: 88Gi, nvidia.com/gpu: 2}}
  linux.l4.4: {extends: gpu, tags: l4, resources: {cpu: 48, memory: 176Gi, nvidia.com/gpu: 4}}
  linux.a100.1: {extends: gpu, tags: a100, resources: {cpu: 11, memory: 125Gi, nvidia.com/gpu: 1}}
  linux.a100.2: {extends: gpu, tags: a100, resources: {cpu: 22, memory: 250Gi, nvidia.com/gpu: 2}}
  linux.a100.4: {extends: gpu, tags: a100, resources: {cpu: 44, memory: 500Gi, nvidia.com/gpu: 4}}
  linux.a100.8: {extends: gpu, tags: a100, resources: {cpu: 88, memory: 1000Gi, nvidia.com/gpu: 8}}
  linux.h100.1: {extends: gpu, tags: h100, resources: {cpu: 22, memory: 225Gi, nvidia.com/gpu: 1}}
  linux.h100.2: {extends: gpu, tags: h100, resources: {cpu: 44, memory: 450Gi, nvidia.com/gpu: 2}}
  linux.h100.4: {extends: gpu, tags: h100, resources: {cpu: 88, memory: 900Gi, nvidia.com/gpu: 4}}
  linux.h100.8:
    extends: linux.h100.4
    resources: {cpu: 176, memory: 1800Gi, nvidia.com/gpu: 8}
    max_runners: 2
  linux.mi300.1:
    extends: gpu
    tags: mi300
    resources: {cpu: 16, memory: 192Gi, amd.com/gpu: 1}
    tolerations: [{key: amd.com/gpu, operator: Exists}]
  linux.mi300.4: {extends: linux.mi300.1, resources: {cpu: 64, memory: 768Gi, amd.com/gpu: 4}}
