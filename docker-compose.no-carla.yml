# The built-in town's traffic in place of CARLA:
#   docker compose -f docker-compose.yml -f docker-compose.no-carla.yml up

services:
  carla:
    profiles: [unused]

  bridge:
    depends_on: !reset {}
    environment:
      COSIM_CARLA: ""
