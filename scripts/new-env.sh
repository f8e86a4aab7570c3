#!/usr/bin/env bash
# Writes .env (or the given file) from .env.example, with new secrets, and makes the folder config beside it.
# It never replaces a file.
set -euo pipefail
root=$(dirname "$0")/..
target=${1:-$root/.env}
[[ ! -e $target ]] || { echo "$target exists, and is unchanged." >&2; exit 1; }

umask 077
mkdir -p "$(dirname "$target")/config"
while IFS= read -r line; do
  line=${line%$'\r'}
  case $line in
  POSTGRES_PASSWORD= | MCP_TOKEN_SECRET= | API_TOKEN= | ADMIN_PASSWORD=) line+=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n') ;;
  esac
  printf '%s\n' "$line"
done <"$root/.env.example" >"$target"
echo "Wrote ${1:-.env}. Set ANTHROPIC_API_KEY there (or BOX_PROVIDER=shell), then run: docker compose up -d --wait"
