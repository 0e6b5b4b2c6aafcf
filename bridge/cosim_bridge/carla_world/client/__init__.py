"""The child process that uses CARLA's client library. CARLA's left-handed frame ends here."""
