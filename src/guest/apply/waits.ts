import type { Api } from "../../pve/api.ts";
import { hasCode, unless } from "../../pve/errors.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { addressesByCard, askNics, type Nic } from "../addresses.ts";
import { addressingOf, cardsOf, type Guest, label, reportsAddresses } from "../guest.ts";
import type { AddressFamilies, Wait } from "../intent.ts";
import type { Job } from "../job.ts";
import { waitForCloudInit } from "./cloud-init-status.ts";
import { waitForCommand } from "./wait-for-command.ts";

const CLOUD_INIT_END = "the end of cloud-init";

/** The families that a guest can be expected to get: IPv4, unless its cards ask only for IPv6; none if none is set up. */
export function expectedFamilies(guest: Guest): AddressFamilies {
  const cards = cardsOf(guest).map(({ slot }) => addressingOf(guest, slot));
  const asks = (option: string): boolean =>
    cards.some((card) => card[option] !== undefined && card[option] !== "manual");
  if (asks("ip6") && !asks("ip")) return ["ipv6"];
  return asks("ip") || (guest.kind === "qemu" && cards.length > 0) ? ["ipv4"] : [];
}

function hasAddresses(guest: Guest, nics: readonly Nic[], families: AddressFamilies, slots: Wait["cards"]): boolean {
  const cards = addressesByCard(guest, nics);
  const has = (card: (typeof cards)[number] | undefined, family: AddressFamilies[number]): boolean =>
    !!card && (family === "any" ? card.ipv4.length + card.ipv6.length : card[family].length) > 0;
  return families.every((family) =>
    slots
      ? slots.every((slot) =>
          has(
            cards.find((card) => card.slot === slot),
            family,
          ),
        )
      : cards.some((card) => has(card, family)),
  );
}

/** Waits for a running guest, and gives its interfaces as last reported. */
export async function waitFor(job: Job, guest: Guest, wait: Wait): Promise<Nic[] | undefined> {
  const asked = wait.families === "expected" ? expectedFamilies(guest) : wait.families;
  const families = wait.required || cardsOf(guest).length > 0 ? asked : [];
  const give = (summary: string, detail: string): undefined => {
    if (wait.required) throw new Problem(summary, detail, wait.path);
    job.report.warn(summary, detail, wait.path);
  };
  if (!reportsAddresses(guest)) {
    const needed = wait.required && (families.length > 0 || wait.cloudInit || wait.command);
    return needed
      ? give(`${label(guest)} has no guest agent to wait for`, "Enable the agent, or remove the wait.")
      : [];
  }
  const api = job.api.within(wait.milliseconds);
  let nics: Nic[] | undefined;
  let what = `an ${families.join(" and an ").replace("any", "IP").replace(/ipv/g, "IPv")} address${wait.cards ? ` on ${wait.cards.join(" and ")}` : ""}`;
  try {
    if (families.length > 0) api.caller.progress(`Waiting for ${label(guest)} to report ${what}`);
    if (families.length > 0 || guest.kind === "lxc") {
      await api.until(what, async () => {
        nics = (await askNics(api, guest)) ?? nics;
        return families.length === 0 || (nics && hasAddresses(guest, nics, families, wait.cards)) || undefined;
      });
    }
    if (nics && wait.hoped) nics = await hopeFor(api, guest, nics, wait);
    if (!wait.cloudInit && !wait.command) return nics;
    what = CLOUD_INIT_END;
    if (wait.cloudInit) await waitForCloudInit(job, api, guest, wait);
    what = "the result of a command";
    if (wait.command) await waitForCommand(api, guest, wait.command, wait);
    return (await askNics(api, guest)) ?? nics;
  } catch (error) {
    if (hasCode(error, "forbidden")) give(`${label(guest)} cannot be asked for ${what}`, error.message);
    else if (!hasCode(error, "timeout")) throw error;
    else {
      const heard = what === CLOUD_INIT_END && (nics ?? (await askNics(job.api.aftermath(), guest)));
      const detail = heard ? "cloud-init is still at work. Allow more time, or read its log." : diagnosis(guest, nics);
      give(`${label(guest)} did not report ${what} within ${wait.milliseconds / 1000} s`, detail);
    }
    return nics;
  }
}

/** An IPv6 address from a router's advertisement can come seconds before or after the DHCP lease. */
const SECOND_FAMILY_MS = 10_000;

async function hopeFor(
  api: Api,
  guest: Guest,
  known: Nic[],
  { hoped = [], cards, milliseconds }: Wait,
): Promise<Nic[]> {
  let nics = known;
  const came = (): true | undefined => hasAddresses(guest, nics, hoped, cards) || undefined;
  const brief = api.within(Math.min(SECOND_FAMILY_MS, milliseconds));
  const ask = async (): Promise<true | undefined> => {
    nics = (await askNics(brief, guest)) ?? nics;
    return came();
  };
  if (!came()) await unless(brief.until("a further address", ask), "timeout");
  return nics;
}

function diagnosis(guest: Guest, nics: readonly Nic[] | undefined): string {
  if (!nics)
    return guest.kind === "qemu"
      ? "Its agent never answered. Is qemu-guest-agent installed and running in it?"
      : "It reported no interfaces.";
  const seen = nics.map(({ name, ipv4, ipv6 }) => `${name} (${[...ipv4, ...ipv6].join(", ") || "no address"})`);
  return `It has ${seen.join(", ")}. Check its network settings and DHCP, or allow more time.`;
}
