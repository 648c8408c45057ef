# Stripe's own SDKs for Node and Python, which the tests send through the gateway.
stripe_node=$COUNTERFOIL_TOOLS/stripe-node-23.4.0
npm_install "$stripe_node" stripe@23.4.0
export COUNTERFOIL_STRIPE_NODE=$stripe_node/node_modules
export COUNTERFOIL_STRIPE_PYTHON=$python_env/bin/python
