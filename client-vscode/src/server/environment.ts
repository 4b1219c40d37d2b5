// The private Python environments into which the bundled wheel is installed.
//
// Each install makes a folder of its own and touches no other. So one that fails or is cancelled
// harms nothing, and two windows can install at once.

import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import which from "which";

const run = promisify(execFile);
const PYTHONS = ["python3", "python", "py", "python3.14", "python3.13", "python3.12", "python3.11"];
const IS_RECENT = "import sys; sys.exit(sys.version_info < (3, 11))";
// Written last, so that an interrupted install is not taken for a whole one, and again at each use.
const MARKER = "installed";
// Another window, or an agent in a terminal, may still be running an older one.
const KEPT_MS = 30 * 86_400_000;

const pythonIn = (folder: string): string =>
  join(folder, process.platform === "win32" ? "Scripts/python.exe" : "bin/python");

function lastUsed(folder: string): number {
  const options = { throwIfNoEntry: false } as const;
  return (statSync(join(folder, MARKER), options) ?? statSync(folder, options))?.mtimeMs ?? 0;
}

export class Environments {
  constructor(
    private readonly bundle: string,
    private readonly home: string,
  ) {}

  /** The Python that has this very wheel, so that an update never runs an older server. */
  async python(): Promise<string | undefined> {
    const { prefix } = await this.wheel();
    const [newest] = (await this.folders())
      .filter((folder) => folder.startsWith(prefix))
      .filter((folder) => existsSync(join(folder, MARKER)) && existsSync(pythonIn(folder)))
      .sort((a, b) => lastUsed(b) - lastUsed(a));
    if (!newest) return undefined;
    await writeFile(join(newest, MARKER), "");
    return pythonIn(newest);
  }

  async install(report: (step: string) => void, signal: AbortSignal): Promise<void> {
    const [base, { path, prefix }] = await Promise.all([findPython(), this.wheel()]);
    await mkdir(this.home, { recursive: true });
    const folder = await mkdtemp(prefix);
    try {
      report("Creating a private Python environment");
      await run(base, ["-I", "-m", "venv", folder], { signal });
      report("Fetching its libraries");
      const pip = ["-I", "-m", "pip", "install", "--quiet", "--no-input", `${path}[mcp]`];
      await run(pythonIn(folder), pip, { signal, cwd: folder });
      await writeFile(join(folder, MARKER), "");
    } catch (error) {
      await remove(folder);
      throw error;
    }
    const unused = (await this.folders()).filter((each) => Date.now() - lastUsed(each) > KEPT_MS);
    await Promise.all(unused.map(remove));
  }

  private async wheel(): Promise<{ path: string; prefix: string }> {
    const name = (await readdir(this.bundle)).find((file) => file.endsWith(".whl"));
    if (!name) throw new Error("This build has no server in it. Build it with `make vsix`.");
    const path = join(this.bundle, name);
    const digest = createHash("sha256")
      .update(await readFile(path))
      .digest("hex");
    return { path, prefix: join(this.home, `${digest.slice(0, 12)}-`) };
  }

  private async folders(): Promise<string[]> {
    const names = existsSync(this.home) ? await readdir(this.home) : [];
    return names.map((name) => join(this.home, name));
  }
}

/** What cannot be removed now is tried again after a later install. */
async function remove(folder: string): Promise<void> {
  await rm(folder, { recursive: true, force: true, maxRetries: 5 }).catch(() => undefined);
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
