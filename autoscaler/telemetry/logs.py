"""One line per event, on standard error."""

import logging
import time

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}


class _OneLine(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        # Job names and clusters' messages come from outside, and must not forge a line.
        return super().formatMessage(record).translate(_CONTROLS)


def configure_logs(level: int) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%dT%H:%M:%SZ"))
    # Libraries stay quiet even when we are verbose: their debug lines hold URLs with tokens.
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    logging.getLogger("autoscaler").setLevel(level)
