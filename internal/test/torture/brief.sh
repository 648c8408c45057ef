# Shortens the output of go test -v to figures and failures. Fails unless every test ran and passed.
awk '
/^ *--- SKIP/ { skipped = 1 }
/^ok / { passed = 1 }
!/^=== |^ +--- PASS/ { print; fflush() }
END { exit skipped || !passed }'
