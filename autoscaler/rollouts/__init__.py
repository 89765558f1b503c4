"""The rules for trying a new runner template, verifying it, and rolling it back."""
