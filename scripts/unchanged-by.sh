#!/usr/bin/env bash
# Runs a command, and fails with the difference if it changed, added or removed any file that git would track.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# An index of its own leaves the real one alone, and lets the tree have uncommitted work.
snapshot() { GIT_INDEX_FILE=$scratch/index git add -A && GIT_INDEX_FILE=$scratch/index git write-tree; }

before=$(snapshot)
"$@"
after=$(snapshot)
git --no-pager diff --exit-code "$before" "$after" || { echo "\`$*\` changed these files: commit them." >&2; exit 1; }
