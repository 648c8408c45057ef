# The TypeScript package: lint, types and every test file, against the real binary.
make build
go build -o "$CI_TMP/standin/stripe-standin" ./internal/test/stripetest/standin
export PATH=$PWD/bin:$CI_TMP/standin:$PATH:$temporal_env/bin TEMPORAL_MODULES=$temporal_dir/node_modules
cd clients/typescript
npm run lint
npm test | tee "$CI_TMP/typescript.log"
if ! grep -q 'skipped 0$' "$CI_TMP/typescript.log"; then
	echo "a TypeScript test was skipped" >&2
	exit 1
fi
