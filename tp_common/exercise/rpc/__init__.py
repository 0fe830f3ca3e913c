"""Start a worker process and exchange messages with it."""
