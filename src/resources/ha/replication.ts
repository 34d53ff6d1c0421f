import { asOutputs, defineObject, listDataSource, objectDataSource, type Row } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { type Api, apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { decimal, field, flag, integer, text, types } from "../../schema/attributes.ts";
import { trimmedCodec } from "../../schema/codecs.ts";
import { guestNamedBy, tiedToGuest } from "../guest-tie.ts";
import { comment } from "./fields.ts";
import { volumesLeftOut } from "./left-out.ts";

const JOBS = "/cluster/replication";

/** The scheduler starts a removal within a minute, and then deletes the copies on the target. */
const REMOVAL_MS = 5 * 60_000;

const attributes = {
  id: text("The guest's VMID and a number of your choice, as `100-0`.", {
    required: true,
    replace: true,
    check: matching(/^[1-9]\d{2,8}-(0|[1-9]\d{0,8})$/, 'a VMID, a hyphen and a number, as "100-0"'),
  }),
  target: text("The node that gets the copy. While the guest runs there, the job copies the other way.", {
    required: true,
    replace: true,
  }),
  type: text("Always `local`: within the cluster.", { required: true, replace: true, oneOf: ["local"] }),
  schedule: text("When it runs, as a calendar event.", { computed: true, serverDefault: "*/15", codec: trimmedCodec }),
  rate: decimal("The most that it sends, in MB/s.", { min: 1 }),
  disable: flag("Suspends the job.", { default: false }),
  comment,
  guest: integer("The guest's VMID.", { output: true }),
  jobnum: integer("The number after the VMID in `id`.", { output: true }),
  source: text("The node that the guest is copied from.", { output: true }),
};

const readJob = (api: Api, id: string): Promise<Row | undefined> =>
  unless(api.get<Row>(JOBS + apiPath`/${id}`), "absent");

function removalOf(api: Api, id: string): Promise<boolean> {
  return api.until(`the removal of replication job ${id}`, async () =>
    (await readJob(api, id))?.remove_job ? undefined : true,
  );
}

const replicationObject = defineObject({
  noun: "replication job",
  description:
    "Copies a guest's ZFS disks to another node, on a schedule. Destroying it deletes the copies.\n\n" +
    "Proxmox copies no attached `proxmox_volume`, so a guest with one on local storage is refused unless that disk has `replicate = false`.",
  attributes,
  id: "{id}",
  importExample: "100-0",
  collection: JOBS,
  path: `${JOBS}/{id}`,
  home: () => "cluster",
  async fetch({ id, target }, api) {
    const row = await readJob(api, id);
    if (!row || row.remove_job) return undefined;
    // A migration to the target turns the job round. It is still the same job.
    return target && row.source === target ? { ...row, target } : row;
  },
  // The same run may yet mend the guest, so only the apply refuses.
  async plan({ prior, planned: { id, disable }, replace }, op) {
    if (!op.provider || typeof id !== "string" || (prior && disable === true)) return;
    const gap = await unless(volumesLeftOut(op.provider.client.api(op), id, "shared"), "forbidden", "unreachable");
    const outcome =
      prior && replace.length === 0 ? "" : "\nThe apply will refuse the job unless this run changes that first.";
    if (gap) op.warn(gap.summary, gap.detail + outcome, gap.path);
  },
  async around(perform, { kind, state, api, op }) {
    const gap = kind === "create" && (await volumesLeftOut(api, state.id, "fresh"));
    if (gap) throw gap;
    if (kind === "create") await removalOf(api, state.id);
    await perform();
    if (kind !== "delete" || (await unless(removalOf(api.within(REMOVAL_MS), state.id), "timeout"))) return;
    op.warn(
      `Replication job ${state.id} is still being removed`,
      "Proxmox goes on with it, and needs both nodes online for that.",
    );
  },
});

export const replication = tiedToGuest(guestNamedBy("id"), replicationObject);

export const replicationDataSource = objectDataSource(replicationObject, { description: "Reads one replication job." });

const listed = { ...attributes, remove_job: text("`local` or `full` while the job is being removed.") };

export const replicationsDataSource = listDataSource({
  description: "Lists the replication jobs.",
  path: JOBS,
  item: { attributes: listed },
  sortBy: "id",
  attributes: {
    replications: field(types.list(types.object(asOutputs(listed))), "The jobs, sorted by ID.", {
      output: true,
      syntax: "plain",
    }),
  },
  // In bpg's list, unlike its other types, what is not set is empty and not null.
  result: (jobs) => ({
    replications: jobs.map((job) => ({
      ...job,
      comment: job.comment ?? "",
      rate: job.rate ?? 0,
      remove_job: job.remove_job ?? "",
    })),
  }),
});
