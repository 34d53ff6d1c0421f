/** The options of vzdump, and the checks that jobs and single runs share. */
import { badParams, fail } from "../../core/errors.ts";
import { checked, configId, listOf, nodeName, storageId, vmid } from "../../core/formats.ts";
import { arrayOf, flag, integer, oneOf, only, type Param, type Params, text } from "../../core/params.ts";
import { properties } from "../../core/properties.ts";
import { truthy } from "../../core/text.ts";
import { pruneBackups } from "../storage/options.ts";

const each = (names: string, param: Param): Params => Object.fromEntries(names.split(" ").map((key) => [key, param]));

export const fleecing = properties(
  { enabled: flag, storage: storageId },
  {
    defaultKey: "enabled",
    verify: ({ enabled, storage }) => {
      if (enabled === "1" && !storage) fail("'storage' parameter is required when 'enabled' is set");
    },
  },
);
const performance = properties({ "max-workers": integer(1, 256), "pbs-entries-max": integer(1) });
export const NESTED = { fleecing, performance, "prune-backups": pruneBackups };

/** What a job and a single run have in common. */
export const DUMP_OPTIONS: Params = {
  ...NESTED,
  ...each("all quiet remove stdexcludes stop", flag),
  ...each("bwlimit lockwait stopwait", integer(0)),
  ...each("pigz zstd", integer()),
  ...each("dumpdir pool script tmpdir", text()),
  ...each("exclude vmid", listOf(vmid)),
  compress: oneOf("0 1 gzip lzo zstd"),
  "exclude-path": arrayOf(text()),
  ionice: integer(0, 8),
  mailnotification: oneOf("always failure"),
  mailto: listOf(
    checked(/^[\w+\-~.]+(@[a-zA-Z0-9.-]+)?$/, "value does not look like a valid email address or user name"),
  ),
  maxfiles: integer(1),
  mode: oneOf("snapshot suspend stop"),
  node: nodeName,
  "notes-template": text({ maxLength: 1024, requires: "storage" }),
  "notification-mode": oneOf("auto legacy-sendmail notification-system"),
  "notification-policy": only(8, oneOf("always failure never")),
  "notification-target": only(8, configId),
  "pbs-change-detection-mode": oneOf("legacy data metadata"),
  protected: { ...flag, requires: "storage" },
  storage: storageId,
};

function checkNotes(template = ""): void {
  const unknown = [
    ...[...template.matchAll(/\\(.)/g)]
      .filter(([, char]) => char !== "n" && char !== "\\")
      .map((found) => `escape sequence '${found[0]}' at char ${found.index}`),
    ...[...template.matchAll(/\{\{(?!(?:cluster|guestname|node|vmid)\}\})([^\s{}]+)\}\}/g)].map(
      (found) => `variable '${found[1]}' at char ${found.index + 4}`,
    ),
  ];
  if (template.includes("\n")) badParams({ "notes-template": "contains a line feed\n" });
  if (unknown.length > 0) badParams({ "notes-template": `found unknown: ${unknown.join(", ")}\n` });
}

/** With `whole`, the options must also select some guests. */
export function verify(job: Record<string, string>, whole: boolean): void {
  const rival = ["all", "exclude", "pool"].find((key) => truthy(job[key]));
  if (rival && job.vmid) badParams({ [rival]: "option conflicts with option 'vmid'" });
  checkNotes(job["notes-template"]);
  if (job.exclude !== undefined && !job.pool) job.all = "1";
  if (whole && ![job.all, job.stop, job.pool, job.vmid].some(truthy)) badParams({ vmid: "property is missing" });
}
