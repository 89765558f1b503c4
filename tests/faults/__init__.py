"""The real service under seeded faults, in virtual time. See docs/fault-suite.md."""
