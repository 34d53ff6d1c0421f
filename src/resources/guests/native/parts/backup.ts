import { settingOf } from "../../../../guest/fields.ts";
import type { BackupJob } from "../../../../guest/guest.ts";
import { amend, type Intent, type LastBackup } from "../../../../guest/intent.ts";
import { KEEP_ALL, ownJob } from "../../../../guest/parts/backup.ts";
import { hasOptions, satisfied, type Wish } from "../../../../guest/wishes.ts";
import { scheduleFault, spellSchedule } from "../../../../pve/formats/calendar-event.ts";
import { keyPrefix } from "../../../../pve/formats/keys.ts";
import { parseProperties } from "../../../../pve/formats/property-string.ts";
import { type Codec, flag, integer, object, text } from "../../../../schema/attributes.ts";
import { trimmedCodec } from "../../../../schema/codecs.ts";
import {
  entriesIfKnown,
  isUnknown,
  mapValues,
  UNKNOWN,
  type Value,
  type Values,
  valueAt,
} from "../../../../schema/values.ts";
import { storageFault } from "../../checks.ts";
import type { NativePart } from "./native-part.ts";

const count = (what: string) => integer(`How many ${what}.`, { min: 0 });

const periods = {
  last: count("of the newest backups"),
  hourly: count("hours keep their newest"),
  daily: count("days keep their newest"),
  weekly: count("weeks keep their newest"),
  monthly: count("months keep their newest"),
  yearly: count("years keep their newest"),
};

/** With no count above 0, Proxmox keeps all. */
const keepCodec: Codec = {
  encode: (keep) =>
    entriesIfKnown(keep)
      .flatMap(([period, number]) => (number ? [`keep-${period}=${number}`] : []))
      .sort()
      .join(",") || KEEP_ALL,
  decode: (held) => mapValues(periods, (_, period) => Number(parseProperties(held)[`keep-${period}`]) || null),
  normalize: (held) => keepCodec.encode(keepCodec.decode(held)),
};

const fields = {
  storage: text("The storage that takes the backups.", {
    required: true,
    codec: trimmedCodec,
    check: storageFault,
    refersTo: ["{storage}"],
  }),
  schedule: text("Makes a job for this guest, which runs at this calendar event, such as `mon..fri 02:30`.", {
    codec: { encode: spellSchedule, decode: (held) => held, normalize: spellSchedule },
    check: scheduleFault,
  }),
  keep: {
    ...object("Which backups the job keeps; `{}` keeps all. If omitted, the storage's own retention decides.", periods),
    codec: keepCodec,
  },
  before_destroy: flag(
    "Shuts it down and backs it up before a destroy, a replacement or a rebuild. If that fails, the guest stays.",
  ),
};

/** The job's key for each field. */
const KEYS = { storage: "storage", schedule: "schedule", keep: "prune-backups" } as const;

export const backupAttribute = object(
  "Backs it up, on a schedule or before it is destroyed. A container's new mount points are included, unless they say otherwise.",
  fields,
);

const settingFor = (value: Value, name: keyof typeof KEYS) =>
  settingOf(fields[name], valueAt(value, name), ["backup", name]);

function lastBackupOf(value: Value): LastBackup | undefined {
  const wanted = valueAt(value, "before_destroy");
  if (wanted === null) return undefined;
  const { value: storage } = settingFor(value, "storage");
  return { storage: isUnknown(wanted) ? UNKNOWN : wanted ? storage : null, path: ["backup", "storage"] };
}

/** Proxmox leaves a mount point out of backups unless it is told otherwise. */
function included(wish: Wish, key: string): Wish {
  if (keyPrefix(key) !== "mp" || !hasOptions(wish) || wish.options.backup) return wish;
  return { ...wish, whenNew: { ...wish.whenNew, backup: "1" } };
}

function refine(intent: Intent, { backup: value = null }: Values): Intent {
  const { keys, parts } = intent.desired;
  const job = {
    storage: settingFor(value, "storage"),
    schedule: settingFor(value, "schedule"),
    "prune-backups": settingFor(value, "keep"),
  };
  return amend(intent, {
    desired: { keys: mapValues(keys, included), parts: { ...parts, backup: job.schedule.value ? job : undefined } },
    policy: { lastBackup: lastBackupOf(value) },
  });
}

/** A job that is switched off keeps no schedule. */
function valuesOf({ settings }: BackupJob, prior: Value): Values {
  const read = (key: string, name: keyof typeof KEYS): Value => {
    const held = name === "schedule" && settings.enabled === "0" ? undefined : settings[key];
    if (satisfied(settingFor(prior, name), held)) return valueAt(prior, name);
    return held === undefined ? null : name === "keep" ? keepCodec.decode(held) : held;
  };
  return {
    storage: read(KEYS.storage, "storage"),
    schedule: read(KEYS.schedule, "schedule"),
    keep: read(KEYS.keep, "keep"),
    before_destroy: valueAt(prior, "before_destroy"),
  };
}

export const backup: NativePart = {
  described: ["backup"],
  validate({ backup: value = null }, invalid) {
    if (value === null || valueAt(value, "schedule") !== null) return;
    if (valueAt(value, "keep") !== null)
      invalid(["backup", "keep"], "Only the job prunes backups. Add a schedule, or remove keep.");
    else if (valueAt(value, "before_destroy") === null)
      invalid(["backup"], "It would make no backup. Add a schedule, or before_destroy = true.");
  },
  refine,
  read(guest, prior, data) {
    const { backup: jobs } = guest.parts;
    if (!jobs || (valueAt(prior, "schedule") === null && !data.owned?.backup)) return prior;
    const job = ownJob(jobs, guest, data);
    if (!job) return prior && { ...Object.fromEntries(entriesIfKnown(prior)), schedule: null };
    // The storage in the state is also where the last backup goes, which an edit of the job must not redirect.
    const values = valuesOf(job, prior);
    const redirected = values.before_destroy && values.storage !== valueAt(prior, "storage");
    return redirected ? { ...values, storage: valueAt(prior, "storage"), schedule: null } : values;
  },
  describe(guest) {
    const job = ownJob(guest.parts.backup ?? [], guest, { imported: true });
    const values = job && valuesOf(job, null);
    return { backup: values?.storage && values.schedule ? values : null };
  },
};
