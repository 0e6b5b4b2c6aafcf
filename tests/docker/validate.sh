#!/bin/sh
# Checks every compose file against Compose's own schema. It needs no engine.
set -eu
cd "$(dirname "$0")/../.."
docker-compose config --quiet
for override in docker-compose.*.yml tests/docker/standin.yml; do
    docker-compose -f docker-compose.yml -f "$override" config --quiet
done
echo "The compose files are valid."
