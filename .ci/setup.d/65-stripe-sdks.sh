# Stripe's own SDKs for Node and Python, which the tests send through the gateway.
stripe_node=$COUNTERFOIL_TOOLS/stripe-node-23.4.0
npm_install "$stripe_node" stripe@23.4.0
export COUNTERFOIL_STRIPE_NODE=$stripe_node/node_modules
stripe_python=$(conda_env python=3.12 stripe=14.4.1)
export COUNTERFOIL_STRIPE_PYTHON=$stripe_python/bin/python
