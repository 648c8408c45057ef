# The official x402 client and facilitator, and solc for the test token.
x402_version=2.27.0
x402_dir=$COUNTERFOIL_TOOLS/x402-$x402_version
npm_install "$x402_dir" "@x402/"{core,evm}"@$x402_version" viem@2.58.13 solc@0.8.39
export COUNTERFOIL_X402_MODULES=$x402_dir/node_modules
