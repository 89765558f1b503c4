# Values of the gha-runner-scale-set chart.
githubConfigUrl: https://github.com/example-org
githubConfigSecret: github-app
runnerGroup: gcp
runnerScaleSetName: lf.linux.2xlarge
maxRunners: 100
template:
  spec:
    nodeSelector:
      cloud.google.com/gke-nodepool: runners
    containers:
      - name: runner
        image: ghcr.io/actions/actions-runner:latest
        command: [/home/runner/run.sh]
        resources:
          limits: {cpu: 8, memory: 16Gi}
