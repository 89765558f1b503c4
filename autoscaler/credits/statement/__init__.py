"""What a period's money did. Its fields are public: docs/statements.md lists them."""

from autoscaler.credits.statement.assembly import statement

__all__ = ["statement"]
