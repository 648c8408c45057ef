# Node for the TypeScript client, and one environment with the Python client's tools and
# the frameworks that it is tested on. The race test needs only a python3.
if ! command -v npm >/dev/null || ! node -e 'const [a, b] = process.versions.node.split("."); process.exit(a * 100 + +b < 2019 ? 1 : 0)'; then
	[ -x "$COUNTERFOIL_TOOLS/node-22/bin/npm" ] ||
		micromamba create -q -y -p "$COUNTERFOIL_TOOLS/node-22" --override-channels -c conda-forge nodejs=22
	export PATH=$COUNTERFOIL_TOOLS/node-22/bin:$PATH
fi
python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null || apt_install python3

python_packages=(
	python=3.12 ruff=0.16.9 mypy=1.20.0 pytest=9.1.1 flit-core=4.0.2 python-build=1.6.1
	langchain=1.2.13 langchain-core=1.2.20 langgraph=1.1.3 langgraph-prebuilt=1.0.8 openai-agents=0.10.5
)
python_env=$COUNTERFOIL_TOOLS/python-$(echo "${python_packages[*]}" | cksum | cut -d' ' -f1)
if [ ! -e "$python_env/installed" ]; then
	rm -rf "$python_env"
	micromamba create -q -y -p "$python_env" --override-channels -c conda-forge "${python_packages[@]}"
	touch "$python_env/installed"
fi
