#!/usr/bin/env bash
# Builds the command as a released commit had it, and prints its path. Usage: build-release.sh COMMIT
set -euo pipefail
cd "$(dirname "$0")/../.."
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
binary=$target/releases/fitstore-$1
if [ ! -x "$binary" ]; then
    # Outside the checkout, where cargo would take it for a member of the workspace.
    source=$(mktemp -d)
    trap 'rm -rf "$source"' EXIT
    git archive "$1" | tar -x -C "$source"
    # The build directory is shared, so that the dependencies are not compiled twice.
    CARGO_BUILD_BUILD_DIR=$target CARGO_TARGET_DIR=$source/target cargo build --quiet --locked --manifest-path "$source/Cargo.toml"
    install -D "$source/target/debug/fitstore" "$binary"
fi
echo "$binary"
