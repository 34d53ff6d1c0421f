import { keptFor } from "../../guest/parts/part.ts";
import { asOutputs, defineObject, idOutput, listDataSource } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import type { Params } from "../../pve/api.ts";
import { type Codec, field, flag, integer, object, text, textList, textMap, types } from "../../schema/attributes.ts";
import { listCodec, splitList, trimmedCodec } from "../../schema/codecs.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import type { Change } from "../../schema/resource.ts";
import { isKnown, isList, UNKNOWN, type Value, type Values, valueAt } from "../../schema/values.ts";
import { tiedToListedGuests } from "../guest-list-tie.ts";
import { rivalOfAttribute, things } from "../rivals.ts";

const RETENTION = ["all", "last", "hourly", "daily", "weekly", "monthly", "yearly"].map((period) => `keep-${period}`);

const guestList = {
  codec: listCodec(",", "unordered"),
  check: (ids: readonly string[]) => ids.map((id) => matching(/^[1-9]\d{2,8}$/, "a VMID")(id.trim())).find(Boolean),
};

/** The server takes no line break in it, and reads `\n` as one. */
const spellNotes = (notes: string): string => notes.trim().replace(/\r?\n/g, "\\n");
const notesCodec: Codec<string> = { encode: spellNotes, decode: (stored) => stored, normalize: spellNotes };

function notesFault(notes: string): string | undefined {
  const stranger = /\{\{(?!(?:cluster|guestname|node|vmid)\}\})[^\s{}]+\}\}/.exec(notes)?.[0];
  return stranger && `${stranger} is not one of {{cluster}}, {{guestname}}, {{node}}, {{vmid}}.`;
}

const attributes = {
  id: text("The job's name.", {
    required: true,
    replace: true,
    check: matching(/^[a-z][\w-]{1,49}$/i, "2 to 50 letters, digits, hyphens and underscores, starting with a letter"),
  }),
  schedule: text("When it runs, as a calendar event such as `mon..fri 02:30`.", {
    required: true,
    codec: trimmedCodec,
  }),
  storage: text("The storage that takes the backups.", { required: true, refersTo: ["{storage}"] }),
  enabled: flag("Whether it runs.", { computed: true, serverDefault: true }),
  comment: text("A note shown beside the job.", { codec: trimmedCodec }),
  node: text("Limits it to the guests on this node."),
  vmid: textList("The guests to back up.", { ...guestList, refersTo: ["{guest}"] }),
  pool: text("Backs up the guests of this pool.", { refersTo: ["{pool}"] }),
  all: flag("Backs up every guest.", { computed: true }),
  exclude: textList("With `all`: the guests to leave out.", { ...guestList, refersTo: ["{guest}"] }),
  mode: text("What happens to a running guest meanwhile.", { computed: true, oneOf: ["snapshot", "suspend", "stop"] }),
  compress: text("The compression: `0` is none, and `1` is `lzo`.", {
    computed: true,
    oneOf: ["0", "1", "gzip", "lzo", "zstd"],
  }),
  starttime: text("Not usable: Proxmox refuses it beside `schedule`.", {
    api: false,
    check: (time) => `Proxmox refuses it beside schedule. Remove it, and write schedule = "${time}".`,
  }),
  prune_backups: textMap("How many backups to keep, as `keep-last` or `keep-daily`, in place of the storage's rule.", {
    api: "prune-backups",
    computed: true,
    checkKey: (key) => (RETENTION.includes(key) ? undefined : `It is not one of ${RETENTION.join(", ")}.`),
    check: (counts) =>
      Object.values(counts)
        .map((count) => matching(/^\d+$/, "a whole number")(count ?? "0"))
        .find(Boolean),
  }),
  maxfiles: integer("The older way to say `keep-last` in `prune_backups`.", {
    api: false,
    min: 1,
    until: "9.0",
    conflicts: ["prune_backups"],
  }),
  remove: flag("Prunes older backups after each run.", { serverDefault: null, computed: true }),
  protected: flag("Protects the backups from pruning and removal.", { serverDefault: null, computed: true }),
  notes_template: text("The backups' notes. It may hold `{{cluster}}`, `{{guestname}}`, `{{node}}` and `{{vmid}}`.", {
    api: "notes-template",
    codec: notesCodec,
    check: notesFault,
  }),
  notification_mode: text("Whether it reports by `mailto` or through the notification system.", {
    api: "notification-mode",
    oneOf: ["auto", "legacy-sendmail", "notification-system"],
  }),
  mailto: textList("Addresses or users to send the report to.", { codec: listCodec(",", "unordered") }),
  mailnotification: text("When the report is mailed.", { computed: true, oneOf: ["always", "failure"] }),
  repeat_missed: flag("Makes up for a run that was missed while the node was down.", {
    api: "repeat-missed",
    computed: true,
  }),
  bwlimit: integer("The most that it reads, in KiB/s. 0 is no limit.", { serverDefault: null, computed: true, min: 0 }),
  ionice: integer("The I/O priority, from 0 (highest) to 8 (idle).", {
    serverDefault: null,
    computed: true,
    min: 0,
    max: 8,
  }),
  pigz: integer("Threads for gzip: 1 means half of the cores, and 0 plain gzip.", { serverDefault: null }),
  zstd: integer("Threads for zstd: 0 means half of the cores.", { serverDefault: null }),
  lockwait: integer("Minutes to wait for another backup on the node to end.", { serverDefault: null, min: 0 }),
  stopwait: integer("Minutes to wait for a guest to stop.", { serverDefault: null, min: 0 }),
  exclude_path: textList("Patterns of paths to leave out of containers' backups.", { api: "exclude-path" }),
  stdexcludes: flag("Leaves temporary files and logs out of containers' backups.", {
    serverDefault: null,
    computed: true,
  }),
  pbs_change_detection_mode: text("How changed files are found in containers that go to a Backup Server.", {
    api: "pbs-change-detection-mode",
    oneOf: ["legacy", "data", "metadata"],
  }),
  script: text("A hook script on the node. Only root@pam itself may set it."),
  tmpdir: text("A directory for temporary files. Only root@pam itself may set it."),
  fleecing: object("Caches a VM's old data nearby, so that a slow backup storage does not slow the VM.", {
    enabled: flag("Whether it is used.", { computed: true }),
    storage: text("The storage for the cache.", { refersTo: ["{storage}"] }),
  }),
  performance: object("Tuning.", {
    max_workers: integer("Parallel I/O workers for a VM.", { option: "max-workers", min: 1, max: 256 }),
    pbs_entries_max: integer("Directory entries held in memory, for a container that goes to a Backup Server.", {
      option: "pbs-entries-max",
      min: 1,
    }),
  }),
};

const isSet = (value: Value | undefined): boolean => (isList(value) ? value.length > 0 : Boolean(value));

function validate(config: Values, report: Reporter): void {
  const ways = ["vmid", "pool", "all"].filter((name) => isSet(config[name]));
  const [first, second] = ways.filter((name) => isKnown(config[name]));
  if (second)
    report.error(`Invalid ${second}`, `It cannot be set together with ${first}. Remove one of the two.`, [second]);
  if (isSet(config.exclude) && isKnown(config.exclude) && !config.all)
    report.error("Invalid exclude", "It needs all = true.", ["exclude"]);
  if (valueAt(config, "fleecing", "enabled") === true && !valueAt(config, "fleecing", "storage")) {
    report.error("Invalid fleecing.storage", "It is required when fleecing is enabled.", ["fleecing", "storage"]);
  }
}

function plan(change: Change, report: Reporter): void {
  const { config, prior } = change;
  const planned = { ...change.planned };
  // The server drops `all` when a job gets guests of its own.
  const chosen = isSet(config.vmid) || isSet(config.pool);
  if (chosen && prior?.all && config.all === null) planned.all = null;
  const selects = prior ? planned.all === true || !isKnown(config.all) : config.all;
  if (!chosen && !selects)
    report.error("The backup job selects no guests", "Set vmid or pool, or all = true.", ["vmid"]);
  if (config.maxfiles)
    planned.prune_backups = isKnown(config.maxfiles) ? { "keep-last": String(config.maxfiles) } : UNKNOWN;
  else if (prior?.maxfiles && config.prune_backups === null) planned.prune_backups = null;
  change.planned = planned;
}

/** `enabled` is the one key that cannot be deleted. */
function enabling(params: Params): Params {
  const unset = splitList(String(params.delete ?? ""));
  if (!unset.includes("enabled")) return params;
  return { ...params, enabled: true, delete: unset.filter((key) => key !== "enabled").join(",") || undefined };
}

const jobObject = defineObject({
  noun: "backup job",
  description: "Backs guests up on a schedule.",
  attributes,
  repeated: ["exclude-path"],
  defaultOptions: { fleecing: "enabled" },
  id: "{id}",
  importExample: "nightly",
  adopt: { leaveOut: ({ id }, { guests }) => Boolean(guests.get(keptFor(String(id)) ?? 0)?.inputs.backup) },
  collection: "/cluster/backup",
  path: "/cluster/backup/{id}",
  // `notes-template` and `protected` are refused without it.
  resend: ["storage"],
  // bpg has none of these, so its users set them by hand.
  sharedWithOthers: ["comment", "exclude", "notification_mode"],
  // Destroying a job's last guest deletes the job, which may happen earlier in the same run.
  home: () => "cluster",
  validate,
  plan,
  params: enabling,
});

export const job = rivalOfAttribute(
  "proxmox_backup_job",
  ({ id }) => (typeof id === "string" ? [things.backupJob(id)] : []),
  tiedToListedGuests("vmid", jobObject),
);

const listed = asOutputs(
  attributes,
  Object.keys(attributes).filter((name) => name !== "starttime" && name !== "maxfiles"),
);

export const jobsDataSource = listDataSource({
  description: "Lists the backup jobs.",
  path: "/cluster/backup",
  item: job.declaration,
  sortBy: "id",
  attributes: {
    id: idOutput,
    jobs: field(types.list(types.object(listed)), "The jobs, sorted by name.", { output: true }),
  },
  result: (jobs) => ({ id: "backup_jobs", jobs }),
});
