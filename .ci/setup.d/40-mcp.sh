# The reference MCP servers, which the proxy is tested against.
mcp_version=2026.8.31
mcp_dir=$COUNTERFOIL_TOOLS/mcp-$mcp_version
if [ ! -e "$mcp_dir/installed" ]; then
	command -v npm >/dev/null || apt_install nodejs npm
	mkdir -p "$mcp_dir"
	npm install --loglevel=error --ignore-scripts --no-audit --no-fund --prefix "$mcp_dir" \
		@modelcontextprotocol/sdk@1.32.2 \
		"@modelcontextprotocol/server-filesystem@$mcp_version" \
		"@modelcontextprotocol/server-everything@$mcp_version"
	touch "$mcp_dir/installed"
fi
export COUNTERFOIL_MCP_SERVERS=$mcp_dir/node_modules/@modelcontextprotocol
