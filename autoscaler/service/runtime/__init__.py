"""The service's plumbing: supervised tasks, queues and the HTTP server."""
