"""What a period's money did. Its fields are public: docs/reference/statements.md lists them."""

from autoscaler.credits.statement.assembly import statement

__all__ = ["statement"]
