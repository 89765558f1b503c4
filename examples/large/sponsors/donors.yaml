clusters:
  donated: {abstract: true, trust: donated, exclude: ["release.*", "docker.*"]}
  campus:
    extends: donated
    capacity: {cpu: 640, memory: 2560Gi}
    offers: [{tags: x86, exclude: "linux.memory.*"}]
    runner_pod: &dns
      spec:
        dnsConfig: {searches: [campus.example]}
    job_pod: *dns
  gpu-lab:
    extends: donated
    capacity: {nvidia.com/gpu: 16}
    offers: [{match: "linux.h100.*"}]
  chip-vendor:
    extends: donated
    capacity: {amd.com/gpu: 16}
    offers: [{tags: mi300}]
