#!/usr/bin/env bash
# Usage: unpack_debian.sh FOLDER PACKAGE...
# Unpacks Debian packages, and those that they need and the machine lacks, into FOLDER/debian. It starts no service.
set -euo pipefail
folder=$(realpath -m "$1")
shift
rm -rf "$folder"
mkdir -p "$folder"/{debs,lists}/partial

# With package lists of its own, apt needs no root.
apt=(-qq -o Debug::NoLocking=1 -o Acquire::Retries=3 -o APT::Sandbox::User="$(id -un)"
     -o Dir::State::lists="$folder/lists" -o Dir::Cache="$folder" -o Dir::Cache::archives="$folder/debs")
apt-get "${apt[@]}" update
apt-get "${apt[@]}" install --yes --download-only --reinstall --no-install-recommends "$@"
for package in "$folder"/debs/*.deb; do
    dpkg --extract "$package" "$folder/debian"
done
rm -rf "$folder"/{debs,lists,*.bin}
