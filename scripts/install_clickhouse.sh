#!/usr/bin/env bash
# Unpacks Debian's ClickHouse server and chdb into a folder, for the cluster's tests. It starts no system service.
set -euo pipefail
folder=$(realpath -m "$1")
scripts/unpack_debian.sh "$folder" clickhouse-server
.venv/bin/pip install --quiet --disable-pip-version-check --no-deps --no-compile --target "$folder/chdb" \
    chdb==4.5.1 chdb-core==26.11.1
touch "$folder/installed"
