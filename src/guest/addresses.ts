import type { Api } from "../pve/api.ts";
import { hasCode, PveError } from "../pve/errors.ts";
import { addressingOf, cardsOf, type Guest, guestPath, reportsAddresses } from "./guest.ts";
import { type Job, warnOnce } from "./job.ts";

/** A network interface as the guest reports it, loopback and bridges of its own included. */
export interface Nic {
  readonly name: string;
  /** Upper case. */
  readonly mac: string;
  readonly ipv4: readonly string[];
  readonly ipv6: readonly string[];
}

interface Reported {
  readonly name?: string;
  readonly "hardware-address"?: string;
  readonly "ip-addresses"?: readonly { readonly "ip-address": string }[];
  /** Containers on Proxmox 8.3 and older have only these three. */
  readonly hwaddr?: string;
  readonly inet?: string;
  readonly inet6?: string;
}

function toNic(reported: Reported): Nic {
  const all = reported["ip-addresses"]?.map((each) => each["ip-address"]) ?? [reported.inet, reported.inet6];
  const addresses = all.flatMap((address) => (address ? [address.replace(/[/%].*/, "")] : []));
  return {
    name: reported.name ?? "",
    mac: (reported["hardware-address"] ?? reported.hwaddr ?? "").toUpperCase(),
    ipv4: addresses.filter((address) => !address.includes(":")),
    ipv6: addresses.filter((address) => address.includes(":")),
  };
}

/** One attempt. Undefined if the agent is silent; a missing privilege is an error. */
export async function askNics(api: Api, guest: Guest): Promise<Nic[] | undefined> {
  const path = guestPath(guest, guest.kind === "qemu" ? "/agent/network-get-interfaces" : "/interfaces");
  try {
    const reply = await api.get<Reported[] | { result?: unknown } | null>(path, {}, { once: true });
    const reported = Array.isArray(reply) ? reply : reply?.result;
    return Array.isArray(reported) ? reported.map(toNic) : undefined;
  } catch (error) {
    if (!(error instanceof PveError) || hasCode(error, "forbidden", "timeout")) throw error;
    return undefined;
  }
}

/** Neither loopback nor link-local. */
export function isUsable(address: string): boolean {
  return !/^(?:127\.|169\.254\.|0\.0\.0\.0$|::1?$|fe[89ab].:)/i.test(address);
}

export interface CardAddresses {
  readonly slot: string;
  readonly mac: string;
  readonly ipv4: readonly string[];
  readonly ipv6: readonly string[];
}

/** A container that is given a fixed address while it runs keeps its old lease beside it. */
function fixedFirst(addresses: readonly string[], cidr: string = ""): string[] {
  const isFixed = (address: string): boolean => cidr.toLowerCase().startsWith(`${address.toLowerCase()}/`);
  return [...addresses.filter(isFixed), ...addresses.filter((address) => !isFixed(address))];
}

/** The usable addresses of each card. Interfaces are matched by MAC, which leaves out the guest's own bridges. */
export function addressesByCard(guest: Guest, nics: readonly Nic[]): CardAddresses[] {
  return cardsOf(guest).map(({ slot, mac }) => {
    const own = nics.filter((nic) => nic.mac === mac);
    const usable = (family: "ipv4" | "ipv6"): string[] =>
      [...new Set(own.flatMap((nic) => nic[family]))].filter(isUsable);
    const { ip, ip6 } = addressingOf(guest, slot);
    return { slot, mac, ipv4: fixedFirst(usable("ipv4"), ip), ipv6: fixedFirst(usable("ipv6"), ip6) };
  });
}

/** A silent agent holds one of the node's three workers for 3 s. This much is spent on them, a node a run. */
const AGENT_BUDGET_MS = 2_500;
const AGENT_LANES = 2;

/** The interfaces for a refresh, which never waits: none if it is stopped, undefined if they cannot be learnt now. */
export async function glanceAtNics(job: Job, guest: Guest): Promise<Nic[] | undefined> {
  if (!guest.running || !reportsAddresses(guest)) return [];
  const { api, run } = job;
  const ask = async (): Promise<Nic[] | undefined> => {
    if ((run.agentLoss.get(guest.node) ?? 0) >= AGENT_BUDGET_MS) {
      const detail =
        "Each silent agent costs 3 s, so the node's remaining VMs keep their last known addresses. Install the agent in those VMs, or disable it.";
      return void warnOnce(job, `Guest agents on ${guest.node} are not answering`, detail);
    }
    const began = performance.now();
    const nics = await askNics(api, guest);
    if (!nics) run.agentLoss.set(guest.node, (run.agentLoss.get(guest.node) ?? 0) + performance.now() - began);
    return nics;
  };
  try {
    return await (guest.kind === "lxc"
      ? askNics(api, guest)
      : api.queue(`agent ${guest.node} ${guest.vmId % AGENT_LANES}`, ask));
  } catch (error) {
    if (!hasCode(error, "forbidden")) throw error;
    return void warnOnce(job, "Guests' addresses cannot be read", error.message);
  }
}
