/** The operating system inside a running VM: when it answers, and the name and addresses that it has taken. */
import { truthy } from "../../core/text.ts";
import { cardAddresses } from "../../guests/addresses.ts";
import { matchesGlob } from "../../guests/behaviour.ts";
import type { Guest, Run } from "../../guests/guest.ts";
import type { Job } from "../../model/tasks.ts";
import { locate, splitVolid } from "../../model/volumes.ts";
import { imageOf, type Seed } from "./cloud-init.ts";
import { drivesIn, isMedium } from "./drives.ts";
import { card, cardKeys, hasAgent } from "./keys.ts";
import { hostnameIn, type Link, linksIn, seedOnImage } from "./seed.ts";

/** How long Proxmox waits for an agent's answer to a ping. */
export const PING_MS = 3000;

/** A program that the agent has started. */
export interface Process {
  /** On the simulated clock. */
  readonly endsAt: number;
  readonly exitcode: number;
  readonly output: string;
}

export interface System {
  readonly run: Run;
  /** On the simulated clock. A reset renews it. */
  readonly since: number;
  /** What cloud-init found at the boot. */
  readonly seed: Seed | undefined;
  readonly processes: Map<number, Process>;
  /** Those written through the agent. */
  readonly files: Map<string, Buffer>;
}

const systems = new WeakMap<Run, System>();

function seedOnCd(job: Job, { config }: Guest): Seed | undefined {
  const media = drivesIn(config.values).filter(([, drive]) => isMedium(drive) && splitVolid(drive.file));
  const images = media.flatMap(([, { file }]) => locate(job, file).volume?.data ?? []);
  return images.map(seedOnImage).find(Boolean);
}

export function boot(job: Job, guest: Guest): void {
  const { run } = guest;
  if (!run) return;
  const seed = run.behaviour.cloudInit === "absent" ? undefined : (imageOf(guest) ?? seedOnCd(job, guest));
  systems.set(run, { run, since: job.cluster.clock.now(), seed, processes: new Map(), files: new Map() });
}

/** The system, if its agent answers now. */
export function agentAnswers({ cluster }: Job, { run }: Guest): System | undefined {
  const system = run && systems.get(run);
  if (!system || run.paused || !hasAgent(run.settings)) return undefined;
  const { agent, bootMs, agentMs } = run.behaviour;
  const delay = { ready: 0, late: agentMs, dead: Infinity }[agent];
  return cluster.clock.now() - system.since >= bootMs + delay ? system : undefined;
}

export function hostnameOf({ seed, run }: System): string {
  return (seed && hostnameIn(seed)) ?? run.settings.name ?? "localhost";
}

function interfaceRow(name: string, mac: string, cidrs: readonly string[]): Record<string, unknown> {
  const addresses = cidrs.map((cidr) => {
    const [address, prefix] = cidr.split("/");
    return { "ip-address": address, "ip-address-type": cidr.includes(":") ? "ipv6" : "ipv4", prefix: Number(prefix) };
  });
  return { name, "hardware-address": mac, "ip-addresses": addresses.length > 0 ? addresses : undefined };
}

/** A card that the seed does not mention asks DHCP for what the guest's behaviour offers. */
function addressesOf(job: Job, guest: Guest, { run }: System, mac: string, link: Link | undefined): string[] {
  const offers6 = /^(ipv6|both)$/.test(run.behaviour.dhcp);
  const { addresses = [], dhcp4 = true, dhcp6 = false } = link ?? {};
  const ip6 = dhcp6 || (dhcp4 && offers6) ? "dhcp" : "manual";
  const all = [...addresses, ...cardAddresses(job.cluster, guest, mac, { ip: dhcp4 ? "dhcp" : "manual", ip6 })];
  return all.sort((a, b) => Number(a.includes(":")) - Number(b.includes(":")));
}

/** The answer to `network-get-interfaces`. */
export function interfacesOf(job: Job, guest: Guest, system: System): unknown[] {
  const { values } = guest.config;
  const links = system.seed ? linksIn(system.seed) : [];
  const cards = cardKeys(values).map((key, position) => {
    const { macaddr = "", link_down } = card.parse(values[key]);
    const mac = macaddr.toLowerCase();
    const names = [`eth${position}`, `ens${18 + Number(key.slice(3))}`];
    const nameIn = ({ pattern }: Link): string | undefined => names.find((name) => matchesGlob(pattern, name));
    const link = links.find((each) => (each.mac ? each.mac.toLowerCase() === mac : nameIn(each)));
    const name = link?.name ?? (link && nameIn(link)) ?? `eth${position}`;
    return interfaceRow(name, mac, truthy(link_down) ? [] : addressesOf(job, guest, system, mac, link));
  });
  const extra = Object.entries(system.run.behaviour.interfaces).map(([name, cidr]) =>
    interfaceRow(name, "02:42:00:00:00:01", [cidr]),
  );
  return [interfaceRow("lo", "00:00:00:00:00:00", ["127.0.0.1/8", "::1/128"]), ...extra, ...cards];
}
