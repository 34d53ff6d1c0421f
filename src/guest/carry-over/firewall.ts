import { type Api, apiPath } from "../../pve/api.ts";
import { printOptions } from "../../pve/formats/guest-config.ts";
import { privilegesOn } from "../../pve/privileges.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { writeConfig } from "../apply/write.ts";
import { cardsOf, type Guest, guestPath, label, optionsOf } from "../guest.ts";
import type { Job } from "../job.ts";
import { claimsName } from "../parts/firewall.ts";
import { hasOptions } from "../wishes.ts";
import { type Carried, type Carrier, type Row, without } from "./carried.ts";

interface IpSet {
  readonly set: Row;
  readonly members: readonly Row[];
}

/** A guest's firewall file, and the flags that turn it on for its cards. */
export const firewall: Carrier = async (job, old, manages) => {
  const { api } = job;
  const base = guestPath(old, "/firewall");
  const { before, after, claims } = manages("firewall");
  const unclaimed = (kind: "alias" | "ipset") => (rows: Row[]) =>
    rows.filter(({ name }) => !claimsName(claims, kind, String(name)));
  const claimedOptions = claims.flatMap((claim) => /^option (.*)/.exec(claim)?.[1] ?? []);
  const [aliases, listed, rules, options] = await Promise.all([
    api.get<Row[]>(`${base}/aliases`).then(unclaimed("alias")),
    api.get<Row[]>(`${base}/ipset`).then(unclaimed("ipset")),
    claims.includes("rules") ? [] : api.get<Row[]>(`${base}/rules`),
    api
      .get<Row>(`${base}/options`)
      .then((row) => without(row, ...claimedOptions, ...(before || after ? ["enable"] : []))),
  ]);
  const membersOf = (set: Row): Promise<Row[]> => api.get(base + apiPath`/ipset/${set.name ?? ""}`);
  const sets = await Promise.all(listed.map(async (set) => ({ set, members: await membersOf(set) })));
  const flags = before ? [] : cardFlags(job, old);
  if (aliases.length + sets.length + rules.length + Object.keys(options).length === 0) return flags;
  if (!(await privilegesOn(api, `/vms/${old.vmId}`)).has("VM.Config.Network")) {
    const detail = `${label(old)} was not destroyed. Grant ${api.user} VM.Config.Network on /vms/${old.vmId}.`;
    throw new Problem("Its replacement could not be given its firewall", detail);
  }
  const file: Carried = {
    what: "firewall settings",
    settings: { options, rules, aliases, sets },
    early: true,
    vital: true,
    async restore({ api }, { guest }) {
      const to = guestPath(guest, "/firewall");
      await restoreNames(api, to, aliases, sets);
      if (rules.length > 0) await restoreRules(api, `${to}/rules`, rules);
      if (Object.keys(options).length > 0) await api.write("PUT", `${to}/options`, options, { idempotent: true });
      return undefined;
    },
  };
  return [file, ...flags];
};

/** Adds the rows that a list lacks. A clone may have got some from its template. */
async function addMissing(api: Api, path: string, key: string, rows: readonly Row[]): Promise<void> {
  const held = async (): Promise<unknown[]> => (await api.get<Row[]>(path)).map((row) => row[key]);
  const before = rows.length > 0 ? await held() : [];
  for (const row of rows.filter((each) => !before.includes(each[key]))) {
    const happened = async (): Promise<boolean> => (await held()).includes(row[key]);
    await api.write("POST", path, without(row, "ipversion"), { happened });
  }
}

async function restoreNames(api: Api, base: string, aliases: readonly Row[], sets: readonly IpSet[]): Promise<void> {
  const inherited = aliases.length > 0 ? await api.get<Row[]>(`${base}/aliases`) : [];
  for (const alias of aliases.filter(({ name }) => inherited.some((each) => each.name === name))) {
    const path = base + apiPath`/aliases/${alias.name ?? ""}`;
    await api.write("PUT", path, without(alias, "name", "ipversion"), { idempotent: true });
  }
  await addMissing(api, `${base}/aliases`, "name", aliases);
  await addMissing(
    api,
    `${base}/ipset`,
    "name",
    sets.map(({ set }) => set),
  );
  for (const { set, members } of sets) await addMissing(api, base + apiPath`/ipset/${set.name ?? ""}`, "cidr", members);
}

/** The server puts each new rule first. Those of a template go, since the old guest's list had them if it was to. */
async function restoreRules(api: Api, path: string, rules: readonly Row[]): Promise<void> {
  const count = async (): Promise<number> => (await api.get<Row[]>(path)).length;
  for (let left = await count(); left > 0; left--)
    await api.write("DELETE", `${path}/0`, {}, { happened: async () => (await count()) < left });
  for (const [added, rule] of rules.toReversed().entries()) {
    const params = without(rule, "pos", "ipversion", "errors");
    await api.write("POST", path, params, { happened: async () => (await count()) > added });
  }
}

function cardFlags(job: Job, old: Guest): Carried[] {
  const { owned = {} } = job.privateData();
  const slots = cardsOf(old)
    .map(({ slot }) => slot)
    .filter((slot) => optionsOf(old, slot).firewall === "1" && !owned[slot]?.includes("firewall"));
  const restore: Carried["restore"] = async (heirJob, { guest, desired: { keys } }) => {
    const isOpen = (slot: string): boolean => {
      const wish = keys[slot];
      const mentioned = hasOptions(wish) ? "firewall" in wish.options : wish !== undefined;
      return slot in guest.config && !mentioned && optionsOf(guest, slot).firewall !== "1";
    };
    const flagged = (slot: string): string =>
      printOptions(guest.kind, slot, { ...optionsOf(guest, slot), firewall: "1" });
    const set = slots.filter(isOpen).map((slot) => [slot, flagged(slot)]);
    return set.length > 0 ? writeConfig(heirJob, guest, { set: Object.fromEntries(set) }) : undefined;
  };
  return slots.length > 0 ? [{ what: "the firewall on for its cards", settings: slots, vital: true, restore }] : [];
}
