rules:
  # A pool is switched off when an operator has taken out every cluster that it could use.
  # An observer reports no availability, so it has no series here either.
  - record: autoscaler:pool_up
    expr: |
      autoscaler_pool_available:held
      unless on (pool) (
        autoscaler_offer_passed_over:held{reason=~"cordoned|draining|maintenance|zero_weight"} == 1
        and on (pool) autoscaler_pool_available:held == 0
        and on (pool) autoscaler_pool_listening:held == 1
        unless on (pool)
          autoscaler_offer_passed_over:held{
            reason!~"cordoned|draining|maintenance|zero_weight|too_small|unqualified|revoked"
          } == 1
      )

  # An observer's jobs are others' to run.
  - record: autoscaler:oldest_wait_seconds
    expr: |
      autoscaler_jobs_oldest_wait_seconds:held and on (pool) autoscaler_pool_available:held

  - alert: AutoscalerPoolOffline
    expr: autoscaler:pool_up == 0
    for: 5m
    keep_firing_for: 10m
    labels: {severity: page}
    annotations:
      summary: Pool {{ $labels.pool }} does not hear from GitHub, or has no cluster that can run it.

  # A patient job that is placed at last has waited long, and its runner still has to start.
  - alert: AutoscalerJobsQueued
    expr: |
      autoscaler:oldest_wait_seconds > 5 * 60
      unless on (pool) max_over_time(autoscaler_pool_waiting:held{reason="patience"}[5m]) == 1
    for: 2m
    keep_firing_for: 15m
    labels: {severity: ticket}
    annotations:
      summary: A job of {{ $labels.pool }} has waited {{ $value | humanizeDuration }} for a runner.

  # A queue behind the pool's own max_runners is what the operator asked for.
  - alert: AutoscalerJobsStuck
    expr: |
      autoscaler:oldest_wait_seconds > 20 * 60
      unless on (pool)
        max_over_time(autoscaler_pool_waiting:held{reason=~"patience|pool_max_runners"}[10m]) == 1
    for: 5m
    keep_firing_for: 5m
    labels: {severity: page}
    annotations:
      summary: A job of {{ $labels.pool }} has waited {{ $value | humanizeDuration }} for a runner.

  # At 14 days, a pool that follows releases is moved on by itself, which the hour allows for.
  - alert: AutoscalerRunnerImageExpiring
    expr: autoscaler_pool_runner_time_left_seconds:held < 14 * 86400
    for: 1h
    keep_firing_for: 5m
    labels: {severity: ticket}
    annotations:
      summary: The runner of {{ $labels.pool }} has under 14 days left before GitHub refuses it.

  # A new leader learns of it only when another runner has been refused.
  - alert: AutoscalerRunnerImageObsolete
    expr: autoscaler_pool_obsolete:held == 1
    for: 2m
    keep_firing_for: 30m
    labels: {severity: ticket}
    annotations:
      summary: GitHub refuses the runner of {{ $labels.pool }} as too old.

  - alert: AutoscalerTemplateSetAside
    expr: autoscaler_pool_drifted_clusters:held > 0
    for: 5m
    keep_firing_for: 15m
    labels: {severity: ticket}
    annotations:
      summary: The new template of {{ $labels.pool }} is bad, and the last good one is in use.
