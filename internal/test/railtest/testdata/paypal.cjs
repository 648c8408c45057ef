const { gateway, token, play, twice, refused } = require("./scene.cjs");
const { Client, OrdersController, PaymentsController } = require("@paypal/paypal-server-sdk");

const client = new Client({
  clientCredentialsAuthCredentials: { oAuthClientId: "counterfoil", oAuthClientSecret: token },
  unstable_httpClientOptions: { baseURL: gateway, allowAbsoluteUrls: false },
});

const orders = new OrdersController(client);
const payments = new PaymentsController(client);
const usd = (value) => ({ value, currencyCode: "USD" });
const result = async (call) => (await call).result;
const order = (value) => result(orders.createOrder({ body: { intent: "CAPTURE", purchaseUnits: [{ amount: usd(value) }] } }));
const shown = (error) => `${error.statusCode} ${error.result.details[0].issue}: ${error.result.message}`;

play(
  // A client that has failed to log in never tries again, so the probe uses a copy.
  () => new OrdersController(client.withConfiguration({})).getOrder({ id: "PROBE" }),
  async () => {
    const { id } = await twice(() => order("42.00"), (made) => made.status);
    const paid = await twice(() => result(orders.captureOrder({ id })), (captured) => captured.status);
    const captureId = paid.purchaseUnits[0].payments.captures[0].id;
    const refund = (value, noteToPayer) => result(payments.refundCapturedPayment({ captureId, body: { amount: usd(value), noteToPayer } }));
    await twice(() => refund("10.00"), (made) => `${made.status} ${made.amount.value}`);
    await refused(refund("10", "in other words"), shown);
    await refused(order("10000.00"), shown);
    await refused(refund("1.00"), shown);
  },
);
