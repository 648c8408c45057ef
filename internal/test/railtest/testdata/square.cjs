const { gateway, token, play, twice, refused } = require("./scene.cjs");
const { SquareClient } = require("square");

const client = new SquareClient({ baseUrl: gateway, token });

const usd = (amount) => ({ amount, currency: "USD" });
const pay = (idempotencyKey, amount, customerId) => client.payments.create({ idempotencyKey, sourceId: "ccof:1", customerId, amountMoney: usd(amount) });
const shown = (error) => `${error.statusCode} ${error.errors[0].code}: ${error.errors[0].detail}`;

play(
  () => client.payments.get({ paymentId: "probe" }, { maxRetries: 0 }),
  async () => {
    const { payment } = await twice(() => pay("first", 4200n, "ann"), ({ payment }) => `${payment.status} ${payment.totalMoney.amount}`);
    await refused(pay(crypto.randomUUID(), 4200n, "ann"), shown);
    await twice(
      () => client.refunds.refundPayment({ idempotencyKey: "back", paymentId: payment.id, amountMoney: usd(1000n) }),
      ({ refund }) => `${refund.status} ${refund.amountMoney.amount}`,
    );
    await refused(pay("large", 1000000n, "bob"), shown);
    await refused(pay("lost", 100n, "bob"), shown);
  },
);
