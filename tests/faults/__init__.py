"""The real service under seeded faults, in virtual time. See docs/development/fault-suite.md."""
