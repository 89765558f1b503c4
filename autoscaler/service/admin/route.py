"""An endpoint of the admin API, joined to the function that answers it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic

from autoscaler.api.endpoint import Endpoint, ReplyT, RequestT
from autoscaler.service.admin.calls import Call
from autoscaler.service.admin.context import AdminContext


@dataclass(frozen=True)
class Route(Generic[RequestT, ReplyT]):
    """An endpoint and its handler. mypy checks that they agree on the request and the reply."""

    endpoint: Endpoint[RequestT, ReplyT]
    handler: Callable[[AdminContext, RequestT], Awaitable[ReplyT]]

    async def answer(self, context: AdminContext, call: Call) -> ReplyT:
        fields = {**(call.body if call.method == "POST" else call.query), **call.parts}
        validate = self.endpoint.request.model_validate
        if self.endpoint.slow:  # checking a large bill must not hold up the scheduler
            return await self.handler(context, await asyncio.to_thread(validate, fields))
        return await self.handler(context, validate(fields))
