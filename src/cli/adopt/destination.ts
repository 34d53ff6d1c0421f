import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { Problem } from "../../schema/diagnostics.ts";
import { replaceFile } from "../files.ts";
import { localState } from "./managed.ts";
import type { Instance } from "./state.ts";

/** A container's environment, a description or a VM's `args` may hold a secret. */
const PRIVATE = 0o600;

export type Files = Readonly<Record<string, string>>;

/** What the configuration beside the new file has already. */
export interface Neighbours {
  /** The addresses of its resource blocks. */
  readonly declared: ReadonlySet<string>;
  readonly imports: readonly { readonly id: string; readonly to: string }[];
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
  imports: [],
  hasRequirements: false,
  hasProvider: false,
  namesDrover: false,
  instances: [],
};

/** A folder's configuration, without its comments and the files that are to be replaced. */
function codeIn(folder: string, except: readonly string[] = []): string {
  const paths = existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : [];
  return paths
    .filter((path) => /\.(tf|tofu)(\.json)?$/.test(path) && !except.some((each) => resolve(each) === resolve(path)))
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile())
    .map((path) =>
      readFileSync(path, "utf8")
        .replace(/^\s*\/\*.*?\*\//gms, "")
        .replace(/^\s*(#|\/\/).*/gm, ""),
    )
    .join("\n");
}

/** Where the configuration goes: files in a folder, or standard output if `folder` is undefined. */
export class Destination {
  readonly folder: string | undefined;
  /** The one file that `--out` names, if it does. */
  readonly #named: string | undefined;

  /** `names` are those of all the files that may be written. */
  constructor(
    out: string,
    private readonly names: readonly string[],
    private readonly force: boolean,
  ) {
    this.#named = /\.(tf|tofu|ts)$/.test(out) ? out : undefined;
    this.folder = out === "-" ? undefined : this.#named ? dirname(out) : out;
    if (!this.folder) return;
    if (existsSync(this.folder) && !statSync(this.folder).isDirectory()) {
      throw new Problem(`${this.folder} is not a folder`, "Give --out a folder, or a .tf or .ts file.");
    }
    const taken = !force && this.#paths().find((path) => lstatSync(path, { throwIfNoEntry: false }));
    if (taken) throw new Problem(`${taken} exists`, "Name another place with --out, or replace it with --force.");
  }

  #pathOf(name: string): string {
    return this.#named ?? join(this.folder ?? "", name);
  }

  #paths(): string[] {
    return this.names.map((name) => this.#pathOf(name));
  }

  neighbours(): Neighbours {
    const { folder } = this;
    // What is printed may well end up in the current folder.
    if (!folder) return { ...NO_NEIGHBOURS, unreadState: localState(".", codeIn(".")).unreadState };
    const text = codeIn(folder, this.#paths());
    const resources = [...text.matchAll(/^\s*resource\s+"?(\w+)"?\s+"?([\w-]+)/gm)];
    const imports = [...text.matchAll(/^\s*import\s*\{([^}]*)\}/gm)].map(([, body = ""]) => ({
      id: /\bid\s*=\s*"?([^"\s]*)/.exec(body)?.[1] ?? "",
      to: /\bto\s*=\s*(\S+)/.exec(body)?.[1] ?? "",
    }));
    return {
      declared: new Set(resources.map(([, type, name]) => `${type}.${name}`)),
      imports,
      hasRequirements: /\brequired_providers\s*\{/.test(text),
      hasProvider: /^\s*provider\s+"?proxmox\b/m.test(text),
      namesDrover: text.includes("drover/proxmox"),
      isDestination: true,
      ...localState(folder, text),
    };
  }

  /** Writes the texts by their files' names, and those of the `companions` that the folder lacks. Gives the paths. */
  async write(texts: Files, companions: Files = {}): Promise<string[]> {
    const { folder } = this;
    if (!folder) {
      await new Promise((done) => process.stdout.write(Object.values(texts).join("\n"), done));
      return [];
    }
    mkdirSync(folder, { recursive: true });
    for (const [name, text] of Object.entries(texts)) {
      const path = this.#pathOf(name);
      if (this.force) await replaceFile(path, (draft) => writeFileSync(draft, text, { mode: PRIVATE }));
      else writeFileSync(path, text, { flag: "wx", mode: PRIVATE });
    }
    const written = Object.keys(texts).map((name) => this.#pathOf(name));
    const missing = Object.entries(companions)
      .map(([name, content]) => [join(folder, name), content] as const)
      .filter(([path]) => !existsSync(path) && !existsSync(path.replace(/\.yaml$/, ".yml")));
    for (const [path, content] of missing) writeFileSync(path, content, { flag: "wx" });
    return [...written, ...missing.map(([path]) => path)];
  }
}
