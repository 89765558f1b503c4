"""The committed dashboards, read as Grafana would read them."""

import json
import re
from dataclasses import dataclass

import promql_parser

from tests.support.programs import ROOT

FOLDER = ROOT / "dashboards"
BOARDS = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("json/*.json"))}
GUIDE = ROOT / "docs/operations/dashboards.md"

VARIABLE = re.compile(r"\$(\w+)|\$\{([\w.]+)(?::\w+)?\}")
_ANY_VALUES = {"__range": "1h", "__interval": "1m", "__rate_interval": "4m"}


@dataclass(frozen=True)
class Query:
    uid: str
    panel: dict
    target: dict

    def __str__(self):
        return f"{self.uid}: {self.panel['title']} ({self.target['refId']})"

    @property
    def backend(self):
        return self.target["datasource"]["type"]

    @property
    def text(self):
        return self.target["query" if self.backend == "tempo" else "expr"]

    @property
    def tree(self):
        return promql_parser.parse(VARIABLE.sub(lambda v: _ANY_VALUES.get(v[1], "x"), self.text))

    def nodes(self, kind):
        found = []
        promql_parser.walk(self.tree, found.append)
        found += [n.vector_selector for n in found if isinstance(n, promql_parser.MatrixSelector)]
        return [node for node in found if isinstance(node, kind)]

    @property
    def metrics(self):
        return {selector.name for selector in self.nodes(promql_parser.VectorSelector)}

    @property
    def legend_labels(self):
        return set(re.findall(r"{{(\w+)}}", self.target.get("legendFormat", "")))


def panels_of(board):
    return [panel for panel in board["panels"] if panel["type"] != "row"]


def variables_of(board):
    return {variable["name"]: variable for variable in board["templating"]["list"]}


def variables_in(text):
    return {plain or braced for plain, braced in VARIABLE.findall(text)}


def label_values_query(variable):
    """The series and the label, split as Grafana splits them."""
    return re.fullmatch(r"label_values\((.+),\s*(\w+)\)", variable["query"]).groups()


def substitute(text, values):
    """A list is a choice among a variable's options, and a string goes in as it is."""

    def spell(match):
        value = values[match[1] or match[2]]
        if isinstance(value, str):
            return value
        escaped = [re.sub(r"[$^*{}\[\]+?.()|]", r"\\\\\g<0>", option) for option in value]
        return escaped[0] if len(escaped) == 1 else f"({'|'.join(escaped)})"

    return VARIABLE.sub(spell, text)


def listed_as_outside():
    """From the guide's table: each panel that the service cannot fill, and what it reads."""
    section = GUIDE.read_text().split("## Panels that need more than the service")[1]
    rows = re.findall(r"^\| (.+) \| (.+) \| .+ \|$", section.split("\n## ")[0], re.MULTILINE)
    return {title: source.strip("`") for title, source in rows[1:]}


QUERIES = [
    Query(uid, panel, target)
    for uid, board in BOARDS.items()
    for panel in panels_of(board)
    for target in panel["targets"]
]
PROMQL = [query for query in QUERIES if query.backend == "prometheus"]
