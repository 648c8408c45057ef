# Reads `go test -v`. Prints each package's line, and the output of the tests that failed or never ended.
# Writes "PACKAGE TEST" to the file named by the variable skipped, for each test that skipped any part.
function top(name) { sub(/\/.*/, "", name); return name }
function flush(test) {
	for (test in said) printf "%s", said[test]
	split("", said)
	split("", skips)
	fflush()
}
BEGIN { printf "" >skipped }
/^=== / { speaker = top($3); next }
/^ *--- SKIP: / { skips[top($3)] }
/^--- (PASS|SKIP): / { delete said[$3]; speaker = "" }
/^ *--- (PASS|SKIP): / || /^PASS$/ { next }
/^--- FAIL: / { speaker = $3 }
/^(ok  |FAIL|\?   )\t/ {
	for (test in skips) print $2, test >skipped
	if ($1 != "FAIL") split("", said)
	flush()
	if ($1 != "?") print
	speaker = ""
	next
}
{ said[speaker] = said[speaker] $0 "\n" }
END { flush() }
