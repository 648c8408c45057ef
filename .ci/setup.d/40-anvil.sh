# Foundry's anvil, an EVM node, from its makers' npm package for this machine.
anvil_version=1.7.1
anvil_home=$COUNTERFOIL_TOOLS/anvil-$anvil_version
anvil_package=@foundry-rs/anvil-linux-$(go env GOHOSTARCH)
anvil_program=$anvil_home/node_modules/$anvil_package/bin/anvil
npm_install "$anvil_home" "$anvil_package@$anvil_version"
chmod +x "$anvil_program"
ln -sf "$anvil_program" "$COUNTERFOIL_TOOLS/bin/anvil"
