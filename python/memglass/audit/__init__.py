"""Handing store events to plugins and to the audit log."""
