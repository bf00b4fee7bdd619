#!/usr/bin/env bash
# Unpacks Debian's ClickHouse server and chdb into a folder, for the cluster's tests. It starts no system service.
set -euo pipefail
folder=$(realpath -m "$1")
rm -rf "$folder"
mkdir -p "$folder"/{debs,lists}/partial

# With package lists of its own, apt needs no root.
apt=(-qq -o Debug::NoLocking=1 -o Acquire::Retries=3 -o APT::Sandbox::User="$(id -un)"
     -o Dir::State::lists="$folder/lists" -o Dir::Cache="$folder" -o Dir::Cache::archives="$folder/debs")
apt-get "${apt[@]}" update
apt-get "${apt[@]}" install --yes --download-only --reinstall --no-install-recommends clickhouse-server
for package in "$folder"/debs/*.deb; do
    dpkg --extract "$package" "$folder/debian"
done
rm -rf "$folder"/{debs,lists,*.bin}

.venv/bin/pip install --quiet --disable-pip-version-check --no-deps --no-compile --target "$folder/chdb" \
    chdb==4.5.1 chdb-core==26.11.1
touch "$folder/installed"
