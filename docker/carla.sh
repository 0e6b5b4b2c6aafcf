#!/bin/bash
# Runs the CARLA server until the bridge has ended, so that `docker compose up` ends by itself.
trap 'exit 0' TERM INT

# Reading this pipe ends when the bridge, its only writer, has come and gone.
[[ -p /run/cosim/lifeline ]] || mkfifo -m 666 /run/cosim/lifeline
cat /run/cosim/lifeline &
lifeline=$!

"$@" &
wait -n
status=$?

if kill -0 "$lifeline" 2>/dev/null; then
    echo "CARLA exited with status $status. If it printed nothing, it could not use Vulkan:" \
        "install the NVIDIA Container Toolkit, or add -f docker-compose.no-gpu.yml." >&2
    exit 1
fi
