#!/bin/sh
# HyperQueue, from its Python wheel. Usage: hyperqueue.sh EMPTY_FOLDER
# Its server listens on every address, so it gets a network of its own.
set -eu
here=$(dirname "$(realpath "$0")")
cd "$1"
python3 -m venv python
python/bin/pip install --quiet hyperqueue==0.27.0 >&2
exec unshare --map-root-user --net --uts sh -c 'hostname localhost && ip link set lo up && exec "$@"' \
  sh env TQDM_DISABLE=1 python/bin/python "$here/hyperqueue_driver.py"
