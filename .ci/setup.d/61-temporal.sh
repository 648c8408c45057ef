# Temporal's dev server and its SDK for Node, for the recipes of docs/agents/temporal.md.
temporal_env=$(conda_env temporalio-cli=1.7.0)
temporal_dir=$COUNTERFOIL_TOOLS/temporal-1.24.0
npm_install "$temporal_dir" "@temporalio/"{client,worker,workflow}"@1.24.0"
