"""The configuration of the OpenTelemetry collectors and of the alerts."""
