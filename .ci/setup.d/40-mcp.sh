# The reference MCP servers, which the proxy is tested against.
mcp_version=2026.8.31
mcp_dir=$COUNTERFOIL_TOOLS/mcp-$mcp_version
npm_install "$mcp_dir" @modelcontextprotocol/sdk@1.32.2 "@modelcontextprotocol/server-"{filesystem,everything}"@$mcp_version"
export COUNTERFOIL_MCP_SERVERS=$mcp_dir/node_modules/@modelcontextprotocol
