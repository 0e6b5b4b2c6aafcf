"""The side that knows the truth: worlds, sensors, the V2V channel and the server."""
