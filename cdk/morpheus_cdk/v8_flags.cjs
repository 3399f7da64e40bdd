// Node runs this before CDK, because NODE_OPTIONS does not take V8's flags themselves.
// Both are for CDK's template linter, which is WebAssembly that runs once.
const { setFlagsFromString } = require("node:v8");

// Node would spend seconds optimising the linter, and wait for that before it exits.
setFlagsFromString("--wasm-tiering-budget=2000000000");
// It would collect garbage on a second thread each time that the linter's memory grows.
setFlagsFromString("--no-concurrent-marking");
