"""What the tests share: raw clients, and servers run as child processes."""
