#!/usr/bin/env bash
# Installs Playwright, and makes FOLDER/chromium start the machine's Chromium, or else Debian's, unpacked there.
set -euo pipefail
folder=$(realpath -m "$1")
if own=$(command -v chromium); then
    mkdir -p "$folder"
    ln -sf "$own" "$folder/chromium"
else
    scripts/unpack_debian.sh "$folder" chromium chromium-common
    cat > "$folder/chromium" <<'LAUNCHER'
#!/bin/sh
root=$(dirname "$0")/debian
libraries=$root/usr/lib/$(uname -m)-linux-gnu
export LD_LIBRARY_PATH="$root/usr/lib/chromium:$libraries:$libraries/pulseaudio:$root/lib/$(uname -m)-linux-gnu"
exec "$root/usr/lib/chromium/chromium" "$@"
LAUNCHER
    chmod +x "$folder/chromium"
fi
.venv/bin/pip install --quiet --disable-pip-version-check --no-compile playwright==1.66.1
touch "$folder/installed"
