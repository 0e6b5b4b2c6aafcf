# CARLA without a renderer, which cosim does not need:
#   docker compose -f docker-compose.yml -f docker-compose.no-gpu.yml up

services:
  carla:
    command: [bash, CarlaUE4.sh, -nullrhi, -nosound]
    environment: !reset {}
    deploy: !reset {}
