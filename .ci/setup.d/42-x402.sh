# The official x402 client and facilitator, and solc for the test token.
x402_version=2.27.0
x402_dir=$COUNTERFOIL_TOOLS/x402-$x402_version
if [ ! -e "$x402_dir/installed" ]; then
	command -v npm >/dev/null || apt_install nodejs npm
	mkdir -p "$x402_dir"
	npm install --loglevel=error --ignore-scripts --no-audit --no-fund --prefix "$x402_dir" \
		"@x402/core@$x402_version" "@x402/evm@$x402_version" viem@2.58.13 solc@0.8.39
	touch "$x402_dir/installed"
fi
export COUNTERFOIL_X402_MODULES=$x402_dir/node_modules
