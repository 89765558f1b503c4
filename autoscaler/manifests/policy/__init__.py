"""One policy for pods, enforced twice: on what is rendered, and by each cluster's API server."""

from autoscaler.manifests.policy.admission import admission_policies
from autoscaler.manifests.policy.rendered import Violation, violations, workload_violations

__all__ = ["Violation", "admission_policies", "violations", "workload_violations"]
