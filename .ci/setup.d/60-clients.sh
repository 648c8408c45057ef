# Node for the TypeScript client, and the Python client's tools and frameworks.

# conda_env PACKAGE... prints the folder of an environment that has them.
conda_env() {
	local folder=$COUNTERFOIL_TOOLS/conda-$(echo "$*" | cksum | cut -d' ' -f1)
	if [ ! -e "$folder/installed" ]; then
		rm -rf "$folder"
		if ! micromamba create -y --no-pyc -p "$folder" --override-channels -c conda-forge "$@" >"$CI_TMP/conda.log" 2>&1; then
			tail -n 30 "$CI_TMP/conda.log" >&2
			return 1
		fi
		touch "$folder/installed"
	fi
	echo "$folder"
}

if ! command -v npm >/dev/null || ! node -e 'const [a, b] = process.versions.node.split("."); process.exit(a * 100 + +b < 2019 ? 1 : 0)'; then
	node_env=$(conda_env nodejs=22)
	export PATH=$node_env/bin:$PATH
fi
# For the race test, which needs no package.
python3 -c 'import sys; assert sys.version_info >= (3, 10)' 2>/dev/null || apt_install python3

# These builds of LangChain and OpenAI Agents conflict, so the second gets the oldest Python that we support.
python_env=$(conda_env python=3.12 pytest=9.1.1 ruff=0.16.9 mypy=1.20.0 flit-core=4.0.2 python-build=1.6.1 \
	langchain=1.2.13 langchain-core=1.2.20 langgraph=1.1.3 langgraph-prebuilt=1.0.8 \
	stripe=14.4.1 cryptography opentelemetry-sdk)
oldest_python_env=$(conda_env python=3.10 pytest=9.1.1 openai-agents=0.10.5 stripe=14.4.1 cryptography opentelemetry-sdk)
export COUNTERFOIL_LANGGRAPH_PYTHON=$python_env/bin/python

# Before the Go tests, which list the client's public names with its own compiler.
(cd clients/typescript && npm ci --loglevel=error --ignore-scripts --no-audit --no-fund --prefer-offline)
