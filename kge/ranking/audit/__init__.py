"""The audit: detection of errors in existing terms, each with a measured probability."""

from kge.ranking.audit.flags import audit_terms

__all__ = ["audit_terms"]
