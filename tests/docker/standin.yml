# Swaps CARLA's image for the stand-in. Its entry point, command and health check stay.

services:
  carla:
    image: cosim-test-standin
    working_dir: /workspace
    deploy: !reset {}
    environment:
      PYTHONPATH: /workspace
      STANDIN_OPTIONS: ${STANDIN_OPTIONS:-}
    volumes:
      - ./tests/docker/CarlaUE4.sh:/workspace/CarlaUE4.sh:ro
      - ./tests/carla_world/standin:/workspace/tests/carla_world/standin:ro
