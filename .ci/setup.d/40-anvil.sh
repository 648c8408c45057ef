# Foundry's anvil, an EVM node, from its makers' npm package for this machine.
anvil_version=1.7.1
anvil_home=$COUNTERFOIL_TOOLS/anvil-$anvil_version
anvil_package=@foundry-rs/anvil-linux-$(go env GOHOSTARCH)
anvil_program=$anvil_home/node_modules/$anvil_package/bin/anvil
if [ ! -x "$anvil_program" ]; then
	command -v npm >/dev/null || apt_install npm
	npm install --prefix "$anvil_home" --ignore-scripts --no-audit --no-fund "$anvil_package@$anvil_version"
	chmod +x "$anvil_program"
fi
ln -sf "$anvil_program" "$COUNTERFOIL_TOOLS/bin/anvil"
