"""Questions to audit log files. Nothing here prints, or holds more than a bounded part of a log."""
