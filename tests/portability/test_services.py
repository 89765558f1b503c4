"""The linter finds services and ports that a job's pod cannot have."""

import pytest

from tests.support.fleets import make_fleet

HOOKS = {"container_mode": "kubernetes"}
HARMLESS = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
REDIS = {"spec": {"containers": [{"name": "$redis", "securityContext": HARMLESS}]}}
FLEET = make_fleet(
    pools={
        "hooks": HOOKS,
        "novolume": {"container_mode": "kubernetes-novolume"},
        "docker": {"container_mode": "dind"},
        "open": HOOKS | {"pod_security": "privileged"},
        "strict": HOOKS | {"pod_security": "restricted", "job_pod": REDIS},
    }
)


@pytest.mark.parametrize(
    ("pool", "port", "advised"),
    [
        ("hooks", "5432:5432", "5432"),
        ("novolume", "'15432:5432/tcp'", "5432/tcp"),
        ("hooks", "'${{ matrix.port }}:5432'", "5432"),
        ("open", "'127.0.0.1:5432:5432'", "5432"),
        ("hooks", "5432", None),
        ("hooks", "5432/udp", None),
        ("docker", "5432:5432", None),
        ("open", "5432:5432", None),
        ("ubuntu-latest", "5432:5432", None),
    ],
)
@pytest.mark.parametrize("holder", ["services: {db: %s}", "container: %s"])
def test_a_port_of_the_node_is_found_where_the_pod_would_be_refused(
    checkout, holder, pool, port, advised
):
    checkout.job("run: make", runs_on=pool, extra=holder % f"{{image: postgres, ports: [{port}]}}")

    found = [(f.rule, f.place.line, f.fix.split("'")[1]) for f in checkout.lint(FLEET).failing]

    assert found == ([("host-port", 5, advised)] if advised else [])


@pytest.mark.parametrize(
    ("service", "refused"),
    [
        ("{image: 'postgres:17'}", True),
        ("postgres", True),
        ("{image: 'registry.example:5000/library/redis:7'}", False),
        ("{image: '${{ matrix.image }}'}", False),
    ],
)
def test_a_restricted_pool_takes_only_the_services_that_it_confines(checkout, service, refused):
    checkout.job("run: make", runs_on="strict", extra=f"services: {{db: {service}}}")

    assert [f.rule for f in checkout.lint(FLEET).failing] == ["restricted-service"] * refused


@pytest.mark.parametrize(
    "written", ["[]", "{db: }", "{db: {ports: {a: b}}}", "{db: {ports: [[]]}}"]
)
def test_services_of_any_shape_are_read(checkout, written):
    checkout.job("run: make", runs_on="hooks", extra=f"services: {written}")

    assert checkout.lint(FLEET).failing == []
