// Reads simulations as JSON on stdin, and prints each one's verdict.
import { runSimulation } from "@cloud-copilot/iam-simulate";
import { json } from "node:stream/consumers";

const verdicts = [];
for (const simulation of await json(process.stdin)) {
  const { overallResult, errors } = await runSimulation(simulation, {});
  verdicts.push(overallResult ?? JSON.stringify(errors));
}
console.log(JSON.stringify(verdicts));
