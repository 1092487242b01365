"""A read-only web page about a pool. `app` and `serving` need the `dashboard` extra."""
