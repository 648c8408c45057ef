# DuckDB, for the manual's queries on the auditor's tables.
duckdb_env=$(conda_env duckdb-cli=1.5.1)
ln -sf "$duckdb_env/bin/duckdb" "$COUNTERFOIL_TOOLS/bin/"
