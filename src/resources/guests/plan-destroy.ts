import { linkedClonesNotice } from "../../guest/cluster/linked-clones.ts";
import { protectedProblem } from "../../guest/destroy.ts";
import { rememberDisks } from "../../guest/disk-history.ts";
import { borrowedRefusal, lossNotice, unreferencedVolumes } from "../../guest/freed.ts";
import type { Connection } from "../../objects/connection.ts";
import { unless } from "../../pve/errors.ts";
import type { Operation } from "../../schema/resource.ts";
import type { KnownValues } from "../../schema/values.ts";
import { warn } from "./checks-on-server.ts";
import { jobOf, privateDataOf } from "./context.ts";
import type { GuestDialect } from "./dialect.ts";
import { lastBackupNotices } from "./protection.ts";

type Planning = Operation<Connection | undefined>;

export async function planDestroy(dialect: GuestDialect, prior: KnownValues, op: Planning): Promise<void> {
  const data = privateDataOf(op);
  const { seen } = data;
  warn(op, lastBackupNotices(dialect.intent(prior, { prior, data }).policy.lastBackup, seen));
  if (seen?.config.protection === "1") warn(op, [protectedProblem(seen)]);
  await announceLoss(dialect, prior, op);
}

/** Names the disks that go with the guest, from its last reading, to which the destroy is then held. */
export async function announceLoss(dialect: GuestDialect, prior: KnownValues, op: Planning): Promise<void> {
  const data = privateDataOf(op);
  if (!data.seen) return;
  const refusal = borrowedRefusal(data.seen, data.disks?.borrowed);
  if (refusal) return op.error(refusal.summary, refusal.detail);
  const job = op.provider && jobOf(op, op.provider);
  const { policy } = dialect.intent(prior, { prior, data });
  const unreferenced = job && (await unless(unreferencedVolumes(job, policy, data.seen), "unreachable"));
  if (job) rememberDisks(job, { unreferenced });
  const inUse = job && (await linkedClonesNotice(job.api, data.seen));
  if (inUse) warn(op, [inUse]);
  const notice = lossNotice(data.seen, unreferenced ?? []);
  if (notice) warn(op, [notice]);
}
