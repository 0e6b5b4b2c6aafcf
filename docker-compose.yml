# `docker compose up` runs the paper's scenario on CARLA, writes to ./results and ends.
# docs/docker.md lists the variables, and the ways to run without a GPU or without CARLA.

x-cosim: &cosim
  build:
    context: .
    dockerfile: docker/Dockerfile
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true", "label:disable"]

x-secret: &secret
  COSIM_SECRET: ${COSIM_SECRET:-}
  COSIM_SECRET_FILE: /run/cosim/secret

services:
  carla:
    image: carlasim/carla:0.9.16
    entrypoint: [bash, /until-bridge-ends.sh]
    command: [bash, CarlaUE4.sh, -RenderOffScreen, -nosound]
    environment:
      NVIDIA_VISIBLE_DEVICES: all
      NVIDIA_DRIVER_CAPABILITIES: all # Vulkan needs `graphics`
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
    security_opt: ["label:disable"]
    volumes:
      - ./docker/carla.sh:/until-bridge-ends.sh:ro
      - shared:/run/cosim
    healthcheck: # an open port is not yet readiness, which the bridge waits for
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/2000"]
      interval: 3s
      start_period: 300s

  bridge:
    <<: *cosim
    depends_on:
      carla:
        condition: service_healthy
    # docker/bridge.sh needs root only to become the owner of this folder.
    entrypoint: [compose-bridge]
    user: root
    cap_add: [SETUID, SETGID, KILL] # KILL lets init pass signals on to that user
    working_dir: /checkout
    environment:
      <<: *secret
      COSIM_CARLA: carla
      COSIM_SCENARIO: ${COSIM_SCENARIO:-}
      COSIM_TOWN: ${COSIM_TOWN:-}
      COSIM_AGENT: ${COSIM_AGENT:-}
      COSIM_STEPS: ${COSIM_STEPS:-}
      COSIM_SEED: ${COSIM_SEED:-}
      COSIM_OPTIONS: ${COSIM_OPTIONS:-}
    ports:
      - 127.0.0.1:${COSIM_PORT:-}:5555
    volumes:
      - .:/checkout
      - shared:/run/cosim
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/5555"]
      interval: 3s
      start_period: 900s
    stop_grace_period: 120s # to finish a partial result

  agents:
    <<: *cosim
    depends_on:
      bridge:
        condition: service_healthy
    command: [agent, --connect, "tcp://bridge:5555"]
    environment:
      <<: *secret
      COSIM_WAIT_S: 900 # CARLA may take minutes to load a town
    volumes:
      - shared:/run/cosim:ro

volumes:
  shared: # the secret and CARLA's lifeline, in memory
    driver_opts:
      type: tmpfs
      device: tmpfs
      o: mode=0777
