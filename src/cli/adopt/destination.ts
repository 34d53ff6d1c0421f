import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { Problem } from "../../schema/diagnostics.ts";
import { replaceFile } from "../files.ts";
import { localState } from "./managed.ts";
import type { Instance } from "./state.ts";

/** A container's environment, a description or a VM's `args` may hold a secret. */
const PRIVATE = 0o600;

/** What the configuration beside the new file has already. */
export interface Neighbours {
  /** The addresses of its resource blocks. */
  readonly declared: ReadonlySet<string>;
  /** The targets of its import blocks, by ID. */
  readonly imports: ReadonlyMap<string, string>;
  readonly hasRequirements: boolean;
  readonly hasProvider: boolean;
  readonly namesDrover: boolean;
  /** Of the local state, if there is one that can be read. */
  readonly instances: readonly Instance[];
  /** Why its state cannot be read, to follow "This configuration". */
  readonly unreadState?: string;
  /** The new file is written beside it, and not printed. */
  readonly isDestination?: boolean;
}

export const NO_NEIGHBOURS: Neighbours = {
  declared: new Set(),
  imports: new Map(),
  hasRequirements: false,
  hasProvider: false,
  namesDrover: false,
  instances: [],
};

/** A folder's configuration, without its comments and the file that is to be replaced. */
function codeIn(folder: string, except = ""): string {
  const paths = existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : [];
  return paths
    .filter((path) => /\.(tf|tofu)(\.json)?$/.test(path) && resolve(path) !== resolve(except))
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile())
    .map((path) =>
      readFileSync(path, "utf8")
        .replace(/^\s*\/\*.*?\*\//gms, "")
        .replace(/^\s*(#|\/\/).*/gm, ""),
    )
    .join("\n");
}

/** Where the configuration goes: a file, or standard output if `file` is undefined. */
export class Destination {
  readonly file: string | undefined;

  constructor(
    out: string,
    usualName: string,
    private readonly force: boolean,
  ) {
    this.file = out === "-" ? undefined : /\.(tf|tofu|ts)$/.test(out) ? out : join(out, usualName);
    if (!this.file) return;
    if (existsSync(dirname(this.file)) && !statSync(dirname(this.file)).isDirectory()) {
      throw new Problem(`${dirname(this.file)} is not a folder`, "Give --out a folder, or a .tf or .ts file.");
    }
    if (!force && lstatSync(this.file, { throwIfNoEntry: false })) {
      throw new Problem(`${this.file} exists`, "Name another file with --out, or replace it with --force.");
    }
  }

  neighbours(): Neighbours {
    const { file } = this;
    // What is printed may well end up in the current folder.
    if (!file) return { ...NO_NEIGHBOURS, unreadState: localState(".", codeIn(".")).unreadState };
    const text = codeIn(dirname(file), file);
    const resources = [...text.matchAll(/^\s*resource\s+"?(\w+)"?\s+"?([\w-]+)/gm)];
    const imports = [...text.matchAll(/^\s*import\s*\{([^}]*)\}/gm)].map(([, body = ""]): [string, string] => [
      /\bid\s*=\s*"?(?:[^"\s]*\/(?=\d+"))?([^"\s]*)/.exec(body)?.[1] ?? "",
      /\bto\s*=\s*(\S+)/.exec(body)?.[1] ?? "",
    ]);
    return {
      declared: new Set(resources.map(([, type, name]) => `${type}.${name}`)),
      imports: new Map(imports.filter(([, to]) => /\bproxmox_\w*(vm|qemu|container|lxc|guest|pool)2?\./.test(to))),
      hasRequirements: /\brequired_providers\s*\{/.test(text),
      hasProvider: /^\s*provider\s+"?proxmox\b/m.test(text),
      namesDrover: text.includes("drover/proxmox"),
      isDestination: true,
      ...localState(dirname(file), text),
    };
  }

  /** Writes the configuration, and those of the `companions` that the folder lacks. Gives the paths. */
  async write(text: string, companions: Readonly<Record<string, string>> = {}): Promise<string[]> {
    const { file } = this;
    if (!file) {
      await new Promise((done) => process.stdout.write(text, done));
      return [];
    }
    mkdirSync(dirname(file), { recursive: true });
    if (this.force) await replaceFile(file, (draft) => writeFileSync(draft, text, { mode: PRIVATE }));
    else writeFileSync(file, text, { flag: "wx", mode: PRIVATE });
    const missing = Object.entries(companions)
      .map(([name, content]) => [join(dirname(file), name), content] as const)
      .filter(([path]) => !existsSync(path) && !existsSync(path.replace(/\.yaml$/, ".yml")));
    for (const [path, content] of missing) writeFileSync(path, content, { flag: "wx" });
    return [file, ...missing.map(([path]) => path)];
  }
}
