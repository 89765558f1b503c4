"""The checklist of `cluster qualify`. Start at `checklist.py`."""
