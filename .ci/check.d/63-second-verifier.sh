# The TypeScript verifier, as the TypeScript check built it, passes the whole kit, and its page is current.
bin/counterfoil conformance --exec 'node clients/typescript/dist/verify/command.js --kit' --timeout 60s
node clients/typescript/page/build.js --check
