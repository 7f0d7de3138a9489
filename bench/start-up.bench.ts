/** `faultscene --help`, beside Node.js doing nothing. */
import { FAULTSCENE, race } from "./measure.js";

const { ours, node } = race({ ours: [FAULTSCENE, "--help"], node: [process.execPath, "-e", "0"] }, 21);
for (const [name, { seconds, cpuSeconds }] of Object.entries({ "faultscene --help": ours, "node -e 0": node })) {
  console.log(`${name}: ${(seconds * 1000).toFixed(0)} ms, ${(cpuSeconds * 1000).toFixed(0)} CPU ms`);
}
console.log(`ratio: ${(ours.seconds / node.seconds).toFixed(2)}`);
