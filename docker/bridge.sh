#!/bin/bash
# Starts `cosim bridge` in the checkout, as the user who owns it, so that the results are theirs.
set -eu -o noglob

if [[ ${1-} != --as-owner ]]; then
    exec setpriv --reuid "$(stat -c %u "$PWD")" --regid "$(stat -c %g "$PWD")" \
        --clear-groups "$0" --as-owner
fi

# CARLA's container ends when this closes, however the bridge ends.
[[ -p /run/cosim/lifeline ]] && exec 9<>/run/cosim/lifeline

# Otherwise the bridge would wait for an agent that the `agents` service cannot start.
python -P - <<'END'
import os, sys
from cosim_agents.registry import AGENTS
if (name := os.environ.get("COSIM_AGENT")) and name not in AGENTS:
    sys.exit(f"error: COSIM_AGENT is '{name}', but must be one of: {', '.join(AGENTS)}")
END

# The agents run as another user, and only this stack's containers have the volume.
rm -f "$COSIM_SECRET_FILE"
head -c 24 /dev/urandom | base64 >"$COSIM_SECRET_FILE"

exec cosim bridge "${COSIM_SCENARIO:-town02}" --host 0.0.0.0 --port 5555 \
    ${COSIM_CARLA:+--carla "$COSIM_CARLA" --set carla.rendering=false} \
    ${COSIM_TOWN:+--set "world.town=$COSIM_TOWN" --set "name=$COSIM_TOWN"} \
    ${COSIM_AGENT:+--agent "$COSIM_AGENT"} \
    ${COSIM_STEPS:+--steps "$COSIM_STEPS"} \
    ${COSIM_SEED:+--seed "$COSIM_SEED"} \
    ${COSIM_OPTIONS-}
