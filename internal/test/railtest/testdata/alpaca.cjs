const { gateway, token, play, twice, refused } = require("./scene.cjs");
const { Alpaca } = require("@alpacahq/alpaca-trade-api");

const alpaca = new Alpaca({
  keyId: "counterfoil",
  secret: token,
  fetchApi: (url, init) => fetch(String(url).replace(/^https:\/\/[^/]+/, gateway), init),
});

const { orders } = alpaca.trading;
const buy = (symbol, notional, clientOrderId) => orders.market({ symbol, side: "buy", notional, clientOrderId });
const shown = (error) => `${error.status} ${error.message}`;

play(
  () => orders.getOrderByClientOrderId({ clientOrderId: "probe" }),
  async () => {
    await twice(
      () => buy("SPY", 42, "may-1"),
      async ({ id, status, clientOrderId }) => {
        const found = await orders.getOrderByClientOrderId({ clientOrderId });
        return `${status} ${clientOrderId}, ${found.id === id ? "found" : "not found"} by that id`;
      },
    );
    await refused(buy("SPY", 42, crypto.randomUUID()), shown);
    await twice(() => orders.limit({ symbol: "QQQ", side: "buy", qty: 2, limitPrice: 10.5 }), (order) => `${order.status} ${order.qty}`);
    await refused(orders.market({ symbol: "IWM", side: "buy", qty: 1 }), shown);
    await refused(buy("IWM", 10000), shown);
    await refused(buy("DIA", 1), shown);
  },
);
