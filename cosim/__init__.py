"""Co-simulation of cooperative vehicle positioning."""
