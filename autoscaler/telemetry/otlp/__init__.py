"""Exports over OTLP. Each signal has a thread and a bounded queue, so none waits for a collector.

The SDK is large, so this is imported only if something is to be sent.
"""
