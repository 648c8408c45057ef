needs duckdb
. "$TESTDATA/audit.sh"
counterfoil export --output log.jsonl.gz
