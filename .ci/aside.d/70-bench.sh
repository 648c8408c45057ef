# The benchmarks are a module of their own. Every row must run; at these sizes no figure means anything.
linter=$(printf '%s\n' "$COUNTERFOIL_TOOLS"/golangci-lint-* | sort -V | tail -n 1)
cd internal/tools/bench
go mod tidy -diff
go vet ./...
"$linter" run ./...
go run . -dir "$CI_TMP" -duration 150ms -small 1000 -large 2000 -calls 3 | tee "$CI_TMP/bench.md"
if grep -q 'not run' "$CI_TMP/bench.md"; then
	echo "a benchmark was not run" >&2
	exit 1
fi
