// Writes src/workflows.d.ts from the workflows' models. `python` must be the project's.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { compile } from "json-schema-to-typescript";

const schema = JSON.parse(
  execFileSync("python", ["-m", "agentcore.web.schema"], { encoding: "utf8" }),
);
const options = { additionalProperties: false, ignoreMinAndMaxItems: true, format: false };
writeFileSync("src/workflows.d.ts", await compile(schema, "Api", options));
