rules:
  # The quota is refilled every hour, and running low in each of them is one problem.
  - alert: AutoscalerGitHubQuotaLow
    expr: autoscaler_github_quota_remaining:held / autoscaler_github_quota_limit:held < 0.1
    for: 5m
    keep_firing_for: 70m
    labels: {severity: ticket}
    annotations:
      summary: Target {{ $labels.target }} has {{ $value | humanizePercentage }} of its hourly REST quota left.

  # Anyone can send a bad signature, so this must never page.
  - alert: AutoscalerWebhooksRefused
    expr: |
      (
        sum(increase(autoscaler_webhooks_total{outcome=~"bad_signature|refused|not_stored"}[15m]))
        >= 10
      )
      / sum(increase(autoscaler_webhooks_total[15m])) > 0.1
    for: 20m
    keep_firing_for: 30m
    labels: {severity: ticket}
    annotations:
      summary: Of the webhooks that arrive, {{ $value | humanizePercentage }} are not accepted.

  # Statistics still bring runners, but only webhooks show how long a job has waited.
  - alert: AutoscalerWebhooksSilent
    expr: |
      60 * sum_over_time(autoscaler:jobs_ended:rate5m[15m:1m]) >= 10
      unless on () sum(increase(autoscaler_webhooks_total[20m])) > 0
    for: 10m
    keep_firing_for: 30m
    labels: {severity: ticket}
    annotations:
      summary: Jobs run but no webhook arrives, so no alert can tell of a job that waits.

  - alert: AutoscalerWebhooksLate
    expr: |
      histogram_quantile(0.9, sum by (le) (rate(autoscaler_webhook_lag_seconds_bucket[15m]))) > 60
      and sum(increase(autoscaler_webhook_lag_seconds_count[15m])) >= 20
    for: 20m
    keep_firing_for: 30m
    labels: {severity: ticket}
    annotations:
      summary: One webhook in ten arrives {{ $value | humanizeDuration }} late, or later.
