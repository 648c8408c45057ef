// Pays one invoice with the npm package, and prints the result. Each charge is a line in "charges".
import { appendFileSync } from "node:fs";
import { Log } from "counterfoil";

const intent = { agent: "billing", type: "payment.send", scope: "invoice:1042", payment: { amount: 4200, currency: "USD" } };
const answer = await new Log().do(intent, (attempt) => {
  appendFileSync("charges", `${attempt.idempotencyKey}\n`);
  return "ch_1";
});
console.log(answer.result);
