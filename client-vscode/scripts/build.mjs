// Builds dist/: the extension, its webview, the status bar's icon font, and the bundled licences.

import { readdir, readFile, writeFile } from "node:fs/promises";
import { build } from "esbuild";
import { ringFont } from "./ringFont.mjs";

const shared = { bundle: true, minify: true, metafile: true, logLevel: "warning" };

async function licenceOf(name) {
  const files = (await readdir(`node_modules/${name}`)).filter((file) => /^licen[cs]e/i.test(file));
  if (!files.length) throw new Error(`${name} is bundled, and has no licence file.`);
  const texts = await Promise.all(files.map((file) => readFile(`node_modules/${name}/${file}`)));
  return `===== ${name} =====\n\n${texts.join("\n")}\n`;
}

const extension = await build({
  ...shared,
  entryPoints: ["src/extension.ts"],
  outdir: "dist",
  platform: "node",
  target: "node20",
  external: ["vscode"],
});
const webview = await build({
  ...shared,
  entryPoints: ["src/webview/main.tsx"],
  outdir: "dist/webview",
  loader: { ".ttf": "file" },
});
await writeFile("dist/rings.ttf", ringFont());

const inputs = Object.keys({ ...extension.metafile.inputs, ...webview.metafile.inputs });
const bundled = new Set(
  inputs.flatMap(
    (path) => /^node_modules\/(.*node_modules\/)?(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
  ),
);
const names = [...bundled].map((path) => path.replace("node_modules/", "")).sort();
await writeFile("dist/NOTICE", await Promise.all(names.map(licenceOf)));
