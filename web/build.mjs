// Usage: node build.mjs OUT. Writes OUT/index.html and OUT/assets/.
import { readFileSync, writeFileSync } from "node:fs";
import { basename, extname, join } from "node:path";
import { build } from "esbuild";

const out = process.argv[2];
const { metafile } = await build({
  entryPoints: ["src/main.tsx"],
  outdir: join(out, "assets"),
  entryNames: "[name]-[hash]",
  assetNames: "[name]-[hash]",
  chunkNames: "later-[hash]",
  loader: { ".svg": "file" },
  bundle: true,
  minify: true,
  splitting: true,
  format: "esm",
  target: ["chrome118", "firefox121", "safari17"],
  metafile: true,
}).catch(() => process.exit(1)); // esbuild has printed the reason

let page = readFileSync("src/index.html", "utf8");
for (const file of Object.keys(metafile.outputs).filter((name) => !name.includes("later-"))) {
  page = page.replace(`%${extname(file)}`, `/assets/${basename(file)}`);
}
writeFileSync(join(out, "index.html"), page);
