"""Cluster onboarding: the rules by which a cluster is qualified, admitted and revoked."""
