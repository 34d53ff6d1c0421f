import type { Api } from "../../pve/api.ts";
import { hasCode } from "../../pve/errors.ts";
import type { Carried, Carrier } from "./carried.ts";

interface Grant {
  readonly path: string;
  readonly type: string;
  readonly ugid: string;
  readonly roleid: string;
  readonly propagate?: number;
}

async function give(api: Api, grants: readonly Grant[]): Promise<undefined> {
  for (const { path, type, ugid, roleid, propagate = 1 } of grants)
    await api.write("PUT", "/access/acl", { path, roles: roleid, [`${type}s`]: ugid, propagate }, { idempotent: true });
  return undefined;
}

/** The grants on the guest's own path. */
export const grants: Carrier = async ({ api }, old) => {
  const held = (await api.get<Grant[]>("/access/acl")).filter(({ path }) => path === `/vms/${old.vmId}`);
  // Giving them again changes nothing, and shows while the guest is still there that the login may.
  await give(api, held);
  return held.length > 0 ? [{ what: "grants", settings: held, restore: (job) => give(job.api, held) }] : [];
};

/** Backup jobs and grants can be a pool's, so its membership protects a guest too. */
export const pool: Carrier = async (_job, { vmId, parts: { pool: poolid } }, manages) => {
  const { before, after } = manages("pool");
  if (!poolid || before || after) return [];
  const restore: Carried["restore"] = async ({ api }, { guest }) => {
    const happened = async (): Promise<boolean> => {
      const [held] = await api.get<{ members: { vmid?: number }[] }[]>("/pools", { poolid });
      return held?.members.some(({ vmid }) => vmid === vmId) ?? false;
    };
    await api.write("PUT", "/pools", { poolid, vms: vmId }, { happened }).catch(async (error: unknown) => {
      if (hasCode(error, "forbidden") || !(await happened())) throw error;
    });
    return { ...guest, parts: { ...guest.parts, pool: poolid } };
  };
  return [{ what: "a pool", settings: poolid, restore }];
};
