# The TypeScript package: lint, types and every test file, against the real binary.
make build
export PATH=$PWD/bin:$PATH
cd clients/typescript
npm run lint
npm test | tee "$CI_TMP/typescript.log"
if ! grep -q 'skipped 0$' "$CI_TMP/typescript.log"; then
	echo "a TypeScript test was skipped" >&2
	exit 1
fi
