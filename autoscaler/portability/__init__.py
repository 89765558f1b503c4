"""`autoscaler lint`: finds what ties a workflow to one cloud, and suggests a portable
replacement.
"""
