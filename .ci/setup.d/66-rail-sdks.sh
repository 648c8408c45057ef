# The Node SDKs of Square, PayPal, Alpaca and Resend, which the tests send through the gateway.
rail_sdks=$COUNTERFOIL_TOOLS/rail-sdks
npm_install "$rail_sdks" square@46.0.0 @paypal/paypal-server-sdk@2.5.0 @alpacahq/alpaca-trade-api@5.0.0 resend@6.45.0
export COUNTERFOIL_RAIL_SDKS=$rail_sdks/node_modules
