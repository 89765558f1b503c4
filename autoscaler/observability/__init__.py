"""Generates the configuration of the OpenTelemetry collectors and of the alerts."""
