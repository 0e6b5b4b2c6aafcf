#!/usr/bin/env bash
# Installs cosim without extras into a new environment, and uses it as a user would, outside the
# checkout. It needs a package index, so it is not among the tests.
# Usage: check-install.sh [wheel|git]   (git installs the last commit)
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/mes données"
cd "$scratch/mes données"

python3 -m venv env
export PATH="$PWD/env/bin:$PATH"
if [ "${1:-wheel}" = git ]; then
    source="git+file://$checkout"
else
    pip wheel --quiet --no-deps --wheel-dir dist "$checkout"
    source=$(echo dist/cosim-*.whl)
fi
pip install --quiet --no-compile --constraint "$checkout/constraints.txt" "$source"

# CARLA's PythonAPI has a package of this name, and is on many users' path.
mkdir -p PythonAPI/agents
echo 'raise ImportError("this is CARLA'"'"'s agents package")' > PythonAPI/agents/__init__.py
export PYTHONPATH="$PWD/PythonAPI"
cp "$checkout/examples/python/agent.py" "mon agent.py"

cosim run --steps 20 --out first
cosim run town10 --steps 20 --set world.vehicles=3 --set server.start_method=spawn
cosim batch --steps 20 --runs 2 --agent icp-mappo --agent "mon agent.py" --set links.policy=mappo
cosim check-agent -- python "mon agent.py"
cosim report first --out again
cosim train makf-sr --set episodes=1 --set episode.steps=5

needs_extra() {
    if "${@:2}" 2> refusal.txt || ! grep "the '$1' extra" refusal.txt; then
        cat refusal.txt
        echo "${*:2} should have asked for the $1 extra"
        exit 1
    fi
}
needs_extra sumo cosim traffic town02
needs_extra cluster cosim batch --agent kf-gnss --steps 5 --cluster tcp://127.0.0.1:8786
needs_extra train cosim train
needs_extra rl cosim reproduce makf-sr
echo "The installation works."
