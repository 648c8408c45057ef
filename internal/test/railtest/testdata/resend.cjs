const { gateway, token, play, twice, refused } = require("./scene.cjs");
const { Resend } = require("resend");

const resend = new Resend(token, { baseUrl: gateway });

// This SDK returns its errors.
const data = (call) => call.then(({ data, error }) => data ?? Promise.reject(Object.assign(new Error(), error)));
const mail = (to, subject) => ({ from: "shop@example.com", to, subject, text: "Hello" });
const send = (to, subject, options) => data(resend.emails.send(mail(to, subject), options));
const sent = ({ id }) => (id ? "sent" : "no id");
const shown = (error) => `${error.statusCode} ${error.name}: ${error.message}`;

play(
  () => resend.emails.get("probe"),
  async () => {
    await twice(() => send("ann@example.com", "Your order", { headers: { "Counterfoil-Id": "order-7" } }), sent);
    await refused(send("ann@example.com", "About your order"), shown);
    console.log(sent(await send("ann@example.com", "Your parcel", { headers: { "Counterfoil-Id": "parcel-7" } })));
    await twice(() => data(resend.batch.send([mail("bob@example.com", "News"), mail("cy@example.com", "News")])), (batch) => `sent ${batch.data.length}`);
    await refused(data(resend.apiKeys.create({ name: "mine" })), shown);
    await refused(send("di@example.com", "Lost"), shown);
  },
);
