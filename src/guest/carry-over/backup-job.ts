import { type Api, apiPath, type Params } from "../../pve/api.ts";
import { printProperties } from "../../pve/formats/property-string.ts";
import { isList, isValues, type KnownValues, mapValues } from "../../schema/values.ts";
import { protectEarlierBackups } from "../earlier-backups.ts";
import type { Guest } from "../guest.ts";
import { backup, JOBS, MANAGED_KEYS, ownJob, prunedStorage, removeJob, WHEN_NEW } from "../parts/backup.ts";
import { nameFor } from "../parts/part.ts";
import { wishedText } from "../wishes.ts";
import type { Carried, Carrier } from "./carried.ts";

/** What the server adds to a listing. */
const LISTED = ["id", "type", "next-run", "digest"];

/** These choose a job's guests, as `vmid` does. */
const SELECTING = ["all", "pool", "exclude"];

const ROOT_ONLY = ["script", "tmpdir", "dumpdir"];

const pick = (params: Params, wanted: (key: string) => boolean): Params =>
  Object.fromEntries(Object.entries(params).filter(([key]) => wanted(key)));

/**
 * The job that an imported guest brought stays through a replacement, and `backup` must not make a second beside it.
 * Drover's own job goes before the guest, since no later run would know of it, and a successor makes its own.
 */
export const backupJob: Carrier = async (job, old, manages) => {
  const { before, after } = manages("backup");
  const jobs = await backup.read(job.api, old, undefined);
  const own = ownJob(jobs ?? [], old, job.privateData());
  if (!own) return [];
  if (own.id === nameFor(old)) {
    // A tainted guest has only its state to go by, and that shows no schedule for a job that is switched off.
    if (!before && own.settings.enabled !== "0") return [];
    const settings = await settingsOf(job.api, own.id);
    const barred = pick(settings, (key) => ROOT_ONLY.includes(key) && job.api.user !== "root@pam");
    const allowed = pick(settings, (key) => !(key in barred));
    const isBarred = Object.keys(barred).length > 0;
    return [
      // A job that the login could not make again goes only once the guest has.
      ...(isBarred ? [] : [wholeJob(old, settings)]),
      ...(after ? handMade(allowed) : []),
      ...(after && isBarred ? [forSuccessor("settings on its backup job that only root@pam may give", barred)] : []),
    ];
  }
  const restore: Carried["restore"] = async (heirJob, { guest, desired }) => {
    heirJob.remember({ inheritsJob: true });
    const storage = prunedStorage(desired.parts.backup);
    if (storage) await protectEarlierBackups(heirJob.api, { guest, fresh: true, storage });
    return { ...guest, parts: { ...guest.parts, backup: jobs } };
  };
  return before && after ? [{ what: "a backup job", settings: own, early: true, vital: true, restore }] : [];
};

/** All of a job's settings, as the parameters that would make it. */
async function settingsOf(api: Api, id: string): Promise<Params> {
  const row = (await api.shared<KnownValues[]>(JOBS)).find((each) => each.id === id) ?? {};
  const params = mapValues(row, (value) => {
    if (isList(value)) return value.map(String);
    return isValues(value) ? printProperties(mapValues(value, String)) : String(value);
  });
  return pick(params, (key) => !LISTED.includes(key));
}

function wholeJob(old: Guest, settings: Params): Carried {
  const id = nameFor(old);
  return {
    what: "a backup job",
    settings,
    onlyForOld: true,
    release: async ({ api }) => void (await removeJob(api, old, id)),
    async restore({ api }) {
      const happened = async (): Promise<boolean> => (await api.get<KnownValues[]>(JOBS)).some((row) => row.id === id);
      if (!(await happened())) await api.write("POST", JOBS, { ...settings, id }, { happened });
      return undefined;
    },
  };
}

/** How the job differs from a new one, in what the attribute does not say. */
function handMade(settings: Params): Carried[] {
  const usual: Params = WHEN_NEW;
  const set = pick(settings, (key) => ![...MANAGED_KEYS, ...SELECTING].includes(key) && settings[key] !== usual[key]);
  const unset = Object.keys(usual).filter((key) => !(key in settings));
  const params = { ...set, ...(unset.length > 0 && { delete: unset.join(",") }) };
  return Object.keys(params).length > 0
    ? [forSuccessor("settings that were made by hand on its backup job", params)]
    : [];
}

function forSuccessor(what: string, settings: Params): Carried {
  const restore: Carried["restore"] = async ({ api }, { guest, desired }) => {
    // A job that is held to another node would pass over the new guest.
    const params = pick(settings, (key) => key !== "node" || settings.node === guest.node);
    // Proxmox takes some of the settings only together with the storage.
    const storage = wishedText(desired.parts.backup?.storage);
    await api.write("PUT", JOBS + apiPath`/${nameFor(guest)}`, { ...params, storage }, { idempotent: true });
    return undefined;
  };
  return { what, settings, restore };
}
