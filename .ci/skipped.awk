# Reads `go test -v`. Prints each package's line, and all the output of one that failed.
# Writes "PACKAGE TEST" to the file named by the variable skipped, for each test that skipped any part.
BEGIN { n = 0; printf "" >skipped }
/^ *--- SKIP: / { split($3, name, "/"); tests[name[1]] }
/^(ok  |FAIL|\?   )\t/ {
	for (i = 0; i < n && $1 == "FAIL"; i++) print held[i]
	for (test in tests) print $2, test >skipped
	if ($1 != "?") print
	fflush()
	n = 0
	split("", tests)
	next
}
!/^=== |^ *--- PASS/ { held[n++] = $0 }
END { for (i = 0; i < n; i++) print held[i] }
