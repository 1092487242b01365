"""What the `memglass` command does to its process. An embedded server does none of it."""
