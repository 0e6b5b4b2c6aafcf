"""A live CARLA server as a world.

CARLA's client library can hang for ever and can abort its process, so the `client` package,
which alone imports it, runs in a child process that `world` supervises.
"""
