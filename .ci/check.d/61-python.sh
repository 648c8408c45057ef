# The Python package: lint, types, and the tests against its built wheel and the real binary.
make build
go build -o "$CI_TMP/standin/stripe-standin" ./internal/test/stripetest/standin
export PATH=$PWD/bin:$CI_TMP/standin:$python_env/bin:$PATH
ruff check --no-cache --config clients/python/pyproject.toml internal/test/multiclient
cd clients/python
ruff check --no-cache .
ruff format --no-cache --check .
mypy --cache-dir "$python_env/mypy-cache"

python -m build --no-isolation --outdir "$CI_TMP/dist" .
python -m zipfile -e "$CI_TMP"/dist/*.whl "$CI_TMP/wheel"
test -e "$CI_TMP/wheel/counterfoil/py.typed"
# Without site-packages, so that any dependency would show.
PYTHONPATH=$CI_TMP/wheel python -S -c 'import counterfoil'

# test_in ENVIRONMENT FLAG... runs the tests, less the files that the flags leave out.
test_in() {
	local own=$CI_TMP/pytest-${1##*/}
	"$1/bin/pytest" -q -p no:cacheprovider -o "pythonpath=$CI_TMP/wheel" "${@:2}" | tee "$own.log"
	if tail -n 1 "$own.log" | grep -q skipped; then
		echo "a Python test was skipped" >&2
		exit 1
	fi
}
test_in "$python_env" --ignore tests/test_openai_agents.py &
newest=$!
test_in "$oldest_python_env" --ignore tests/test_langchain.py --ignore-glob "tests/test_middleware*.py"
wait "$newest"
