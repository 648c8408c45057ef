# The two verifiers agree on some 3,000 random files, which between them break every rule.
go test -count=1 -v ./internal/test/differential -stories 150 | grep -v '^ *\(=== RUN\|--- PASS\)'
