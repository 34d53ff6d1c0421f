/** How the system inside a guest acts. Times are simulated milliseconds from its start. */
export interface Behaviour {
  /** Until then it has no agent and ignores requests to shut down. */
  readonly bootMs: number;
  /** `late` answers `agentMs` after the boot; `dead` never does. */
  readonly agent: "ready" | "late" | "dead";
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
  readonly cloudInit: "done" | "degraded" | "error" | "running" | "absent";
  readonly cloudInitMs: number;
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
};

/** Which guests a rule is for: a VMID, or a name in which `*` stands for anything. */
export type GuestSelector = number | string;

export function matchesGlob(glob: string, name: string): boolean {
  return new RegExp(`^${glob.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*")}$`).test(name);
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
