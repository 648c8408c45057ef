needs jq node COUNTERFOIL_MCP_SERVERS
swap 'npx -y @modelcontextprotocol/server-filesystem' 'node "$COUNTERFOIL_MCP_SERVERS/server-filesystem/dist/index.js"'
