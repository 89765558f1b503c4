interval: 2m  # each evaluation reads a week
rules:
  # Failed and cancelled jobs end early, so more of them would look like a change of speed.
  - record: autoscaler:successful_jobs:rate15m
    expr: |
      sum by (pool) (
        rate(autoscaler_job_duration_seconds_count{cicd_pipeline_task_run_result="success"}[15m])
      )

  - record: autoscaler:successful_job_seconds:rate15m
    expr: |
      sum by (pool) (
        rate(autoscaler_job_duration_seconds_sum{cicd_pipeline_task_run_result="success"}[15m])
      )

  # A rate that is sampled every 300 seconds, summed and multiplied by 300, is a count of jobs.
  - record: autoscaler:job_duration_seconds:mean6h
    expr: |
      sum_over_time(autoscaler:successful_job_seconds:rate15m[6h:5m])
        / sum_over_time(autoscaler:successful_jobs:rate15m[6h:5m])
      and 300 * sum_over_time(autoscaler:successful_jobs:rate15m[6h:5m]) >= 50

  - record: autoscaler:job_duration_seconds:baseline
    expr: |
      sum_over_time(autoscaler:successful_job_seconds:rate15m[7d:5m] offset 6h)
        / sum_over_time(autoscaler:successful_jobs:rate15m[7d:5m] offset 6h)
      and 300 * sum_over_time(autoscaler:successful_jobs:rate15m[7d:5m] offset 6h) >= 200

  - alert: AutoscalerJobDurationDrift
    expr: |
      autoscaler:job_duration_seconds:mean6h / autoscaler:job_duration_seconds:baseline > 1.5
      or autoscaler:job_duration_seconds:mean6h / autoscaler:job_duration_seconds:baseline < 0.5
    for: 1h
    keep_firing_for: 6h
    labels: {severity: ticket}
    annotations:
      summary: Jobs of {{ $labels.pool }} take {{ $value | humanizePercentage }} of their usual time.
