import { homedir } from "node:os";
import { join } from "node:path";
import { Problem } from "../../schema/diagnostics.ts";
import type { Host } from "../../schema/resource.ts";
import { formatPath, isList, type KnownValues, type Path, valueAt } from "../../schema/values.ts";

/** A value, and where the user put it. */
export interface Setting {
  /** Without surrounding space or a byte-order mark. */
  readonly text: string;
  readonly raw: string;
  /** The argument, or the argument and the variable, for errors. */
  readonly name: string;
  /** Absent for a variable. */
  readonly path?: Path;
}

/** Variables that are not named after their argument. */
const IRREGULAR: Readonly<Record<string, readonly string[]>> = {
  pm_password: ["PM_PASS"],
  pm_proxy_server: ["PM_PROXY"],
  tmp_dir: ["PROXMOX_VE_TMPDIR", "PM_VE_TMPDIR"],
  ssh_agent_socket: ["PROXMOX_VE_SSH_AUTH_SOCK", "PM_VE_SSH_AUTH_SOCK", "SSH_AUTH_SOCK"],
};

/** The provider's arguments, and behind them the variables. An empty value counts as none. */
export class Sources {
  constructor(
    readonly config: KnownValues,
    readonly env: Host["env"],
  ) {}

  argument(...path: Path): Setting | undefined {
    const value = valueAt(this.config, ...path) ?? "";
    return setting(isList(value) ? value.join(",") : String(value), formatPath(path), path);
  }

  variable(...path: Path): Setting | undefined {
    const key = path.filter((step) => typeof step === "string").join("_");
    const upper = key.toUpperCase();
    const names = IRREGULAR[key] ?? (key.startsWith("pm_") ? [upper] : [`PROXMOX_VE_${upper}`, `PM_VE_${upper}`]);
    return names.map((name) => setting(this.env[name] ?? "", `${formatPath(path)} (${name})`)).find(Boolean);
  }

  get(...path: Path): Setting | undefined {
    return this.argument(...path) ?? this.variable(...path);
  }

  flag(...path: Path): boolean {
    const found = this.get(...path);
    if (!found || /^(0|f|false|no|off)$/i.test(found.text)) return false;
    if (/^(1|t|true|yes|on)$/i.test(found.text)) return true;
    throw refuse(found, `Found ${JSON.stringify(found.text)}. Write true or false.`);
  }

  get home(): string {
    return this.env.HOME ?? homedir();
  }

  /** A file's name, with `~` expanded. */
  file({ text }: Setting): string {
    return /^~[/\\]/.test(text) ? join(this.home, text.slice(2)) : text;
  }
}

function setting(raw: string, name: string, path?: Path): Setting | undefined {
  return raw.trim() === "" ? undefined : { text: raw.trim(), raw, name, path };
}

export function refuse({ name, path }: Setting, detail: string): Problem {
  return new Problem(`Invalid ${name}`, detail, path);
}

/** 2 for an argument, 1 for a variable, 0 for nothing. */
export function rank(found: Setting | undefined): number {
  return found ? (found.path ? 2 : 1) : 0;
}

/** A password keeps its spaces, and loses only what an editor adds to a file. */
export function passwordOf({ raw }: Setting): string {
  return raw.replace(/^\uFEFF|[\r\n]+$/g, "");
}
