#!/bin/sh
# Makes log.backup from calls.jsonl. Its argument is the program of v0.1.0.
set -eu
cd "$(dirname "$0")"
export COUNTERFOIL_ACTOR=test COUNTERFOIL_LOG="$(mktemp -d)/log"
server='while read -r line; do
	case $line in *timeout*) failed=true ;; *) failed=false ;; esac
	echo "${line%%,\"method\"*}"",\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"by v0.1.0\"}],\"isError\":$failed}}"
done'
"$1" init
jq -c '{jsonrpc: "2.0", id: input_line_number, method: "tools/call", params: .}' calls.jsonl |
	"$1" mcp --agent bot --scope shop --rules stripe -- sh -c "$server"
"$1" backup --final --with-key log.backup
