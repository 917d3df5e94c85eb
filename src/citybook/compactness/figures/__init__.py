"""The compactness chapter's figures."""
