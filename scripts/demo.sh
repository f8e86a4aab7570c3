#!/usr/bin/env bash
# Drives two turns of one thread through the given binary, in a data folder that it then removes.
set -euo pipefail
sark=${1:?usage: demo.sh PATH-TO-SARK}

data=$(mktemp -d)
trap 'rm -rf "$data"' EXIT

# A clean environment keeps the demo away from your own database, Boat account and Slack workspace.
drive() {
  printf '\n$ sark drive --thread demo "%s"\n' "$1"
  env -i PATH="$PATH" TERM="${TERM:-dumb}" SARK_DATA_DIR="$data" "$sark" drive --thread demo "$1"
}

drive "echo banana > hello.txt && ls -l hello.txt"
drive "cat hello.txt" | tee "$data/second-turn"
grep -q banana "$data/second-turn" || { echo "The second turn did not find the first turn's file." >&2; exit 1; }

printf '\n%s\n%s\n' "The box was archived after the first turn, and resumed on the same files for the second." \
  "For a coding agent, install Claude Code, set ANTHROPIC_API_KEY, and run: $sark drive \"your task\""
