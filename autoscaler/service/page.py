"""The status page: the status report as plain tables, with no script and no outside asset."""

from collections.abc import Iterable, Sequence
from html import escape

from autoscaler.service.status import Json

CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"

_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width"><meta http-equiv="refresh" content="5">
<title>Autoscaler</title>
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; padding: .3rem .8rem .3rem 0; border-bottom: 1px solid #8884 }
.warning { white-space: pre-wrap; border-left: 3px solid #d90; padding-left: .8rem }
</style><h1>Autoscaler</h1>"""


def status_page(status: Json) -> str:
    mode = "Observing only. " if status["observing"] else ""
    strategy = status["strategy"]["note"] or status["strategy"]["in_effect"]
    pools = (
        (p["name"], p["queued"], *_runners(p), p["waiting"]["detail"] if p["waiting"] else "")
        for p in status["pools"]
    )
    clusters = ((c["name"], c["provider"], *_runners(c), c["state"]) for c in status["clusters"])
    accounts = (
        (
            a["name"],
            *(f"{a[field]:,.2f}" for field in ("charged", "credit_left", "cash_this_month")),
        )
        for a in status["accounts"]
    )
    states = "Starting", "Idle", "Busy"
    return "\n".join(
        [
            _HEAD,
            f"<p>{mode}Strategy: {escape(strategy)}. As of {status['at']}.</p>",
            *(f'<p class="warning">{escape(warning)}</p>' for warning in status["warnings"]),
            _table("Pools", ("Pool", "Queued", *states, "Waiting because"), pools),
            _table("Clusters", ("Cluster", "Provider", *states, "State"), clusters),
            _table("Accounts", ("Account", "Charged", "Credit left", "Cash this month"), accounts),
        ]
    )


def _runners(entry: Json) -> tuple[int, int, int]:
    counts = entry["runners"]
    return counts["placed"] + counts["starting"], counts["idle"], counts["busy"]


def _table(title: str, heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def row(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    return f"<h2>{title}</h2><table>{row('th', heads)}{''.join(row('td', r) for r in rows)}</table>"
