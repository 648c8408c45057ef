// Makes calls whose names a later version could change, and prints those that ran.
import { Log } from "counterfoil";

const log = new Log(process.argv.at(-1));
const guarded = (scope) => log.guard(() => ({ agent: "travel", type: "node", scope }), () => console.log(scope));

await guarded("object")({ flight: "LH1", seats: [1, 2.5, null] });
await guarded("several")("LH1", { cabin: "economy" }, undefined);
await guarded("framework")({ flight: "LH1" }, { toolCallId: "call_1", messages: [] });
await log.close();
