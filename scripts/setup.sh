#!/usr/bin/env bash
# Installs whatever is missing to run sark ("run") or to test it ("test"). Changes nothing otherwise.
set -euo pipefail
cd "$(dirname "$0")/.."
purpose=${1:?usage: setup.sh run|test}

missing=()
need() { command -v "$1" >/dev/null || missing+=("${@:2}"); }

has_postgres() {
  local server
  for server in $(command -v postgres) /usr/lib/postgresql/*/bin/postgres /usr/pgsql-*/bin/postgres; do
    [[ -x $server && $("$server" --version) =~ \)\ ([0-9]+) ]] && ((BASH_REMATCH[1] >= 15)) && return
  done
  return 1
}

if [[ $(uname) != Linux ]]; then
  echo "The demo and the tests start sandboxes with bubblewrap, which needs Linux." >&2
  exit 1
fi

has_postgres || missing+=(postgresql)
need bwrap bubblewrap
need git git
need curl curl
[[ -d /etc/ssl/certs ]] || missing+=(ca-certificates)
if [[ $purpose == test ]]; then
  need gcc gcc libc6-dev # for the race detector
  need node nodejs
  need npm npm
  need chromium chromium
fi

if ((${#missing[@]})); then
  as_root=()
  ((EUID == 0)) || as_root=(sudo)
  if ! command -v apt-get >/dev/null || ! command -v "${as_root[0]:-env}" >/dev/null; then
    echo "Install these packages (by their Debian names), then try again: ${missing[*]}" >&2
    exit 1
  fi
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
fi

if ! has_postgres; then
  echo "This system's Postgres is older than 15. Install a newer one: https://www.postgresql.org/download/linux/" >&2
  exit 1
fi

# The tests run the real agent programs and TypeScript clients, at the versions in the lock files.
for folder in tools/agents tools/clients; do
  lock=$folder/package-lock.json installed=$folder/node_modules/.installed-lock
  if [[ $purpose == test ]] && ! cmp -s "$lock" "$installed"; then
    (cd "$folder" && npm ci --no-audit --no-fund)
    cp "$lock" "$installed"
  fi
done
