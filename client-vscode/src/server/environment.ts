// The private Python environment into which the bundled wheel is installed.

import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import type { ExtensionContext } from "vscode";
import which from "which";

const run = promisify(execFile);
const PYTHONS = ["python3", "python", "py", "python3.14", "python3.13", "python3.12", "python3.11"];
const IS_RECENT = "import sys; sys.exit(sys.version_info < (3, 11))";

export interface Environment {
  wheel: string;
  folder: string;
  python: string;
  /** Written last, so that an interrupted install is not taken for a whole one. */
  marker: string;
}

/** Each wheel has an environment of its own, so an update never runs an older server. */
export async function environmentOf(context: ExtensionContext): Promise<Environment> {
  const bundle = context.asAbsolutePath("dist");
  const name = (await readdir(bundle)).find((file) => file.endsWith(".whl"));
  if (!name) throw new Error("This build has no server in it. Build it with `make vsix`.");
  const wheel = join(bundle, name);
  const digest = createHash("sha256")
    .update(await readFile(wheel))
    .digest("hex");
  const folder = join(context.globalStorageUri.fsPath, "servers", digest.slice(0, 12));
  const python = join(folder, process.platform === "win32" ? "Scripts/python.exe" : "bin/python");
  return { wheel, folder, python, marker: join(folder, "installed") };
}

export function isInstalled({ marker, python }: Environment): boolean {
  return existsSync(marker) && existsSync(python);
}

export async function install(
  { wheel, folder, python, marker }: Environment,
  report: (step: string) => void,
  signal: AbortSignal,
): Promise<void> {
  const base = await findPython();
  await rm(join(folder, ".."), { recursive: true, force: true });
  report("Creating a private Python environment");
  await run(base, ["-I", "-m", "venv", folder], { signal });
  report("Fetching its libraries");
  const pip = ["-I", "-m", "pip", "install", "--quiet", "--no-input", wheel];
  await run(python, pip, { signal, cwd: folder });
  await writeFile(marker, "");
}

async function findPython(): Promise<string> {
  for (const name of PYTHONS) {
    try {
      const program = await which(name);
      await run(program, ["-I", "-c", IS_RECENT]);
      return program;
    } catch {
      // It is missing or too old, and the next one may do.
    }
  }
  throw new Error(
    "Python 3.11 or later is not on PATH. Install it, restart the editor, and retry.",
  );
}
