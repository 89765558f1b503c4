"""The admin API's endpoints, with a model for each request and reply.

There is one module for each resource. To add a route, declare an `Endpoint` in its resource's
module and list it in that module's `ENDPOINTS`. Then write its handler in `service/admin/routes/`,
call it from a command with `AdminClient.call`, and run `make docs`.
"""
