/** What a command does in a guest. */
export interface CommandBehaviour {
  readonly output?: string;
  /** What it writes to standard error. */
  readonly errorOutput?: string;
  /** 0 unless given. */
  readonly exitCode?: number;
  /** It is ended by this signal, and has no exit code. */
  readonly signal?: number;
  /** How long it runs. */
  readonly ms?: number;
  /** Until this long after the boot it exits 1, without output. */
  readonly afterMs?: number;
}

export interface FileBehaviour {
  readonly text: string;
  /** It appears this long after the boot. */
  readonly afterMs?: number;
}

/** How the system inside a guest acts. Times are simulated milliseconds from its start. */
export interface Behaviour {
  /** Until then it has no agent and ignores requests to shut down. */
  readonly bootMs: number;
  /** `late` answers `agentMs` after the boot; `dead` never does; `absent` does once cloud-init has installed it. */
  readonly agent: "ready" | "late" | "dead" | "absent";
  readonly agentMs: number;
  /** What a card without a static address is given, `dhcpMs` after the boot. */
  readonly dhcp: "ipv4" | "ipv6" | "both" | "none";
  readonly dhcpMs: number;
  /** Interfaces beside the cards, such as `{ docker0: "172.17.0.1/16" }`. The agent lists them first. */
  readonly interfaces: Readonly<Record<string, string>>;
  /** It ignores requests to shut down and to release a device. */
  readonly deaf: boolean;
  readonly shutdownMs: number;
  /** How cloud-init ends, `cloudInitMs` after the boot. `absent` is a system without it. */
  readonly cloudInit: "done" | "degraded" | "error" | "running" | "disabled" | "absent";
  readonly cloudInitMs: number;
  /** For this long after the boot its file systems are frozen, and its agent refuses most commands. */
  readonly frozenMs: number;
  /** By the command's words, joined with spaces, in which `*` stands for anything. The first match counts. */
  readonly commands: Readonly<Record<string, CommandBehaviour>>;
  /** By path. */
  readonly files: Readonly<Record<string, string | FileBehaviour>>;
}

const ORDINARY: Behaviour = {
  bootMs: 0,
  agent: "ready",
  agentMs: 20_000,
  dhcp: "ipv4",
  dhcpMs: 0,
  interfaces: {},
  deaf: false,
  shutdownMs: 100,
  cloudInit: "done",
  cloudInitMs: 300,
  frozenMs: 0,
  commands: {},
  files: {},
};

/** Which guests a rule is for: a VMID, or a name in which `*` stands for anything. */
export type GuestSelector = number | string;

export function matchesGlob(glob: string, name: string): boolean {
  return new RegExp(`^${glob.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*")}$`, "s").test(name);
}

function selects(selector: GuestSelector, vmid: number, name: string): boolean {
  return /^\d+$/.test(String(selector)) ? Number(selector) === vmid : matchesGlob(String(selector), name);
}

/** Rules that give guests their behaviour. Later ones win. */
export class Behaviours {
  readonly #rules: [GuestSelector, Partial<Behaviour>][] = [
    ["noagent", { agent: "dead" }],
    ["deaf", { agent: "dead", deaf: true }],
  ];

  add(selector: GuestSelector, behaviour: Partial<Behaviour>): void {
    this.#rules.push([selector, behaviour]);
  }

  of(vmid: number, name = ""): Behaviour {
    const matching = this.#rules.filter(([selector]) => selects(selector, vmid, name));
    return Object.assign({ ...ORDINARY }, ...matching.map(([, behaviour]) => behaviour));
  }
}
