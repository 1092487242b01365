"""Results as text for a terminal, or as JSON. Nothing here talks to a server."""
