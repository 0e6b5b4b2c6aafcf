"""Puts agents into the seats of a scenario: in this process, or in their own over ZeroMQ."""
