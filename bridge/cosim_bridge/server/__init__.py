"""The lockstep ZeroMQ server."""
