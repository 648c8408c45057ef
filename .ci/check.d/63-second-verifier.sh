# The TypeScript verifier, as the TypeScript check built it, passes the whole kit, and its page is current.
bin/counterfoil conformance --exec 'node clients/typescript/dist/verify/command.js --kit' --timeout 60s
node clients/typescript/page/build.js --check
# The two verifiers agree on some 3,000 random files, which between them break every rule.
go test -count=1 -v ./internal/test/differential -stories 150 | grep -v '^ *\(=== RUN\|--- PASS\)'
