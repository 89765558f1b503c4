"""The route that lists runners."""

from autoscaler.api.endpoint import NoFields
from autoscaler.api.runners import LIST_RUNNERS, RunnerList
from autoscaler.service.admin.context import AdminContext
from autoscaler.service.admin.route import Route
from autoscaler.service.reports.status import runner_report


async def list_runners(context: AdminContext, request: NoFields) -> RunnerList:
    runners = (await context.plan()).snapshot.runners
    return RunnerList(runners=[runner_report(runner) for runner in runners])


ROUTES = (Route(LIST_RUNNERS, list_runners),)
