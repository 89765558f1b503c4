rules:
  - record: autoscaler:offers_taken_out
    expr: |
      sum by (pool) (autoscaler_offer_passed_over:held{reason=~"cordoned|draining|maintenance|revoked|zero_weight"})
      or 0 * autoscaler_pool_capacity:held

  # It rises to what has lasted half an hour, and does not sink with an outage as a mean would.
  - record: autoscaler:pool_capacity:high_water
    expr: |
      last_over_time(autoscaler:pool_capacity:baseline[1h])
        > min_over_time(autoscaler_pool_capacity:held[30m])
      or min_over_time(autoscaler_pool_capacity:held[30m])

  # A cordon starts it afresh, so a later loss still shows. A loss that lasts a day is the new normal.
  - record: autoscaler:pool_capacity:baseline
    expr: |
      (
        autoscaler_pool_capacity:held
        and autoscaler:offers_taken_out > min_over_time(autoscaler:offers_taken_out[3m])
      )
      or autoscaler:pool_capacity:high_water <= max_over_time(autoscaler_pool_capacity:held[1d])
      or max_over_time(autoscaler_pool_capacity:held[1d])

  - alert: AutoscalerCapacityDown
    expr: |
      (autoscaler:pool_capacity:baseline - autoscaler_pool_capacity:held)
        / autoscaler:pool_capacity:baseline > 0.1
      and on (pool) autoscaler_pool_available:held
    for: 10m
    keep_firing_for: 15m
    labels: {severity: ticket}
    annotations:
      summary: Pool {{ $labels.pool }} has lost {{ $value | humanizePercentage }} of its capacity.
