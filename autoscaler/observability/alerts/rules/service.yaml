# A cause fires sooner and stays longer than the effects that it mutes, or they would page around it.
rules:
  # Through a collector, a dead replica's last value lingers for five minutes. It counts for less.
  - record: autoscaler:has_leader
    expr: |
      max(autoscaler_leader and last_over_time(autoscaler_leader[150s])) or vector(0)

  # The window hides a hand-over, which would otherwise start `keep_firing_for` again.
  - alert: AutoscalerNoLeader
    expr: max_over_time(autoscaler:has_leader[90s]) == 0
    for: 1m
    keep_firing_for: 10m
    labels: {severity: page}
    annotations:
      summary: No replica leads, or none reports its metrics. Without a leader no job gets a runner.

  - alert: AutoscalerSchedulingStalled
    expr: autoscaler_pass_age_seconds:held > 60
    for: 3m
    keep_firing_for: 10m
    labels: {severity: page}
    annotations:
      summary: The leader has recorded no pass for {{ $value | humanizeDuration }}.
