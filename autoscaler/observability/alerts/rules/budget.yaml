# The objective is 99.9%, so a ratio of 0.001 uses the budget up in just its 30 days.
rules:
  # Long windows read these two series, and not those of every cluster and pool.
  # A restore or a failover can lower a total a little, which `rate` would take for a reset.
  - record: autoscaler:jobs_ended:rate5m
    expr: sum(clamp_min(delta(autoscaler_jobs_ended_total:held[5m]), 0)) / 300

  - record: autoscaler:jobs_lost:rate5m
    expr: |
      sum(clamp_min(delta(autoscaler_jobs_ended_total:held{result="infrastructure"}[5m]), 0)) / 300

  # The share of pools that are down. The windows forgive a hand-over, which one sample can make
  # look a minute long. Time with no leader, or no pass, counts once a real service has reported.
  - record: autoscaler:downtime
    expr: |
      (
        (
          1 - max_over_time(autoscaler:has_leader[90s]) > 0
          or sgn(autoscaler_pass_age_seconds:held > 90)
        )
        and on () last_over_time(autoscaler:downtime[1d])
      )
      or 1 - avg(max_over_time(autoscaler:pool_up[90s]))

  - record: autoscaler:unavailability:ratio5m
    labels: {sli: jobs}
    expr: autoscaler:jobs_lost:rate5m / autoscaler:jobs_ended:rate5m
  - record: autoscaler:unavailability:ratio5m
    labels: {sli: time}
    expr: avg_over_time(autoscaler:downtime[5m])

  - record: autoscaler:unavailability:ratio30m
    labels: {sli: jobs}
    expr: |
      sum_over_time(autoscaler:jobs_lost:rate5m[30m]) / sum_over_time(autoscaler:jobs_ended:rate5m[30m])
  - record: autoscaler:unavailability:ratio30m
    labels: {sli: time}
    expr: avg_over_time(autoscaler:downtime[30m])

  - record: autoscaler:unavailability:ratio1h
    labels: {sli: jobs}
    expr: |
      sum_over_time(autoscaler:jobs_lost:rate5m[1h]) / sum_over_time(autoscaler:jobs_ended:rate5m[1h])
  - record: autoscaler:unavailability:ratio1h
    labels: {sli: time}
    expr: avg_over_time(autoscaler:downtime[1h])

  - record: autoscaler:unavailability:ratio6h
    labels: {sli: jobs}
    expr: |
      sum_over_time(autoscaler:jobs_lost:rate5m[6h]) / sum_over_time(autoscaler:jobs_ended:rate5m[6h])
  - record: autoscaler:unavailability:ratio6h
    labels: {sli: time}
    expr: avg_over_time(autoscaler:downtime[6h])

  - record: autoscaler:unavailability:ratio3d
    labels: {sli: jobs}
    expr: |
      sum_over_time(autoscaler:jobs_lost:rate5m[3d]) / sum_over_time(autoscaler:jobs_ended:rate5m[3d])
  - record: autoscaler:unavailability:ratio3d
    labels: {sli: time}
    expr: avg_over_time(autoscaler:downtime[3d])

  # `for` outlasts the short window, so a single event that is already over wakes nobody.
  # A rate that is sampled every 60 seconds, summed and multiplied by 60, is a count of jobs.
  - alert: AutoscalerBudgetFastBurn
    expr: |
      autoscaler:unavailability:ratio1h > 14.4 * 0.001
      and autoscaler:unavailability:ratio5m > 14.4 * 0.001
      unless (
        autoscaler:unavailability:ratio1h{sli="jobs"}
        and on () 60 * sum_over_time(autoscaler:jobs_lost:rate5m[1h:1m]) < 5
      )
    for: 10m
    keep_firing_for: 3m
    labels: {severity: page}
    annotations:
      summary: In the last hour {{ $value | humanizePercentage }} of {{ $labels.sli }} went to outages.

  - alert: AutoscalerBudgetSlowBurn
    expr: |
      (
        autoscaler:unavailability:ratio6h > 6 * 0.001
        and autoscaler:unavailability:ratio30m > 6 * 0.001
        unless (
          autoscaler:unavailability:ratio6h{sli="jobs"}
          and on () 60 * sum_over_time(autoscaler:jobs_lost:rate5m[6h:1m]) < 5
        )
      )
      or (
        autoscaler:unavailability:ratio3d > 0.001
        and autoscaler:unavailability:ratio6h > 0.001
        unless (
          autoscaler:unavailability:ratio3d{sli="jobs"}
          and on () 60 * sum_over_time(autoscaler:jobs_lost:rate5m[3d:1m]) < 10
        )
      )
    for: 15m
    keep_firing_for: 1h
    labels: {severity: ticket}
    annotations:
      summary: Lately {{ $value | humanizePercentage }} of {{ $labels.sli }} went to outages; the budget is 0.1%.
