import type { Intent, SourceSpec } from "../../guest/intent.ts";
import { amend } from "../../guest/intent.ts";
import type { PrivateData } from "../../guest/private-data.ts";
import { hasOptions, type Wishes } from "../../guest/wishes.ts";
import { WITHHELD } from "../../guest/withheld.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import type { Change } from "../../schema/resource.ts";
import {
  entriesIfKnown,
  equal,
  flagIfKnown,
  formatPath,
  isKnown,
  textIfKnown,
  textsIfKnown,
  UNKNOWN,
  type Unknown,
  type Value,
  type Values,
  valueAt,
} from "../../schema/values.ts";
import { secretChanged } from "../../schema/write-only.ts";
import { sshKeyLines } from "../guests/codecs.ts";
import type { CreationInput, IntentContext } from "../guests/dialect.ts";
import { nativeDialect } from "../guests/native/dialect.ts";
import { containerAttributes } from "./attributes.ts";

const CREDENTIALS = ["password", "password_wo_version", "ssh_keys"];

function archiveOf(values: Values): SourceSpec | Unknown {
  if (!isKnown(values.image)) return UNKNOWN;
  return {
    type: "archive",
    volume: textIfKnown(values, "image")?.trim() ?? "",
    password: (textIfKnown(values, "password") ?? textIfKnown(values, "password_wo"))?.replace(/\r?\n$/, ""),
    sshKeys: sshKeyLines(textsIfKnown(values, "ssh_keys") ?? []).join("\n") || undefined,
    unprivileged: flagIfKnown(values, "unprivileged") ?? true,
    path: ["image"],
  };
}

/** A write-only environment is sent when its version changes, or when the container has none. */
function hiddenEnvironment({ desired }: Intent, values: Values, { prior, config }: IntentContext): Wishes {
  const version = valueAt(values, "environment_wo_version");
  if (version === null) return {};
  const given = hasOptions(desired.keys.env) ? undefined : desired.keys.env;
  const isEmpty = equal(valueAt(config ?? values, "environment_wo"), {});
  const stands = !!prior && (config ? !secretChanged(prior, config, "environment") : true);
  const value = isEmpty ? null : (given?.value ?? (stands ? WITHHELD : UNKNOWN));
  const same = stands ? () => true : given?.same;
  return { env: { value, same, writeOnly: true, since: "9.1", path: ["environment_wo"] } };
}

function refine(intent: Intent, values: Values, context: IntentContext): Intent {
  const desired = { keys: { ...intent.desired.keys, ...hiddenEnvironment(intent, values, context) } };
  return amend(intent, { desired, creation: values.image === null ? {} : { source: archiveOf(values) } });
}

function validate(config: Values, report: Reporter): void {
  for (const name of ["password", "password_wo"]) {
    if ((textIfKnown(config, name)?.length ?? 5) < 5)
      report.error(`Invalid ${name}`, "Proxmox wants at least 5 characters.", [name]);
  }
  const volumes = [["root_disk"], ...entriesIfKnown(config, "mounts").map(([slot]) => ["mounts", slot])];
  for (const path of volumes.map((volume) => [...volume, "idmap"])) {
    if (config.unprivileged !== false || config.idmap !== null || !textsIfKnown(config, ...path)?.length) continue;
    report.error(`Invalid ${formatPath(path)}`, "A privileged container maps no IDs, and ignores it. Remove it.", path);
  }
  if (valueAt(config, "root_disk", "absent") === true) {
    report.error("Invalid root_disk.absent", "A container cannot do without its root disk.", ["root_disk", "absent"]);
  }
}

function prepare({ prior, config }: Change, _data: PrivateData, report: Reporter): void {
  const noEffect = (name: string, detail: string): void => report.warn(`Setting ${name} has no effect`, detail, [name]);
  if (prior) return;
  if (config.image === null && config.clone === null && config.restore === null) {
    report.error(
      "A new container needs a source",
      "Set image to a system archive, clone to a template, or restore to a backup.",
      ["image"],
    );
  } else if (config.clone !== null || config.restore !== null) {
    for (const name of ["password", "password_wo", "ssh_keys", "unprivileged"].filter(
      (each) => config[each] !== null,
    )) {
      noEffect(name, "Proxmox takes it only beside an image. A clone or a restored container has what its source has.");
    }
  }
}

function creationInputs({ prior, config, planned }: Change, { seen }: PrivateData): CreationInput[] {
  const input = (name: string, meaning: (value: Value) => Value = (value) => value): CreationInput => ({
    path: [name],
    before: meaning(valueAt(prior, name)),
    after: meaning(valueAt(planned, name)),
    onChange: "refuse",
    credential: CREDENTIALS.includes(name),
    // The mount points' owners follow the privilege, and credentials reach only what is unpacked from an archive.
    renews: name === "unprivileged" || planned.image === null ? undefined : "source",
  });
  const keys = (value: Value): Value =>
    (isKnown(value) && sshKeyLines(textsIfKnown(value) ?? []).join("\n")) || (isKnown(value) ? null : value);
  const password = (value: Value): Value => (typeof value === "string" ? value.replace(/\r?\n$/, "") : value);
  // Taking a password out of the state, by making it write-only, changes nothing in the container.
  const hidden =
    prior?.password !== null && equal(password(valueAt(config, "password_wo")), password(valueAt(prior, "password")));
  const privilege = input("unprivileged");
  const stated = equal(privilege.before, privilege.after) || !seen;
  return [
    input("image", (value) => (typeof value === "string" ? value.trim() : value)),
    input("ssh_keys", keys),
    ...(hidden ? [] : [input("password", password), input("password_wo_version")]),
    stated ? privilege : { ...privilege, before: seen.config.unprivileged === "1" },
  ];
}

export const containerDialect = nativeDialect({
  kind: "lxc",
  description:
    "An LXC container: from a system archive, from an OCI image, cloned, or restored from a backup.\n\nWhat the configuration does not mention is left alone. What it stops mentioning is removed.",
  attributes: containerAttributes,
  foreseen: ["idmap", "image", "unprivileged", "password_wo", ...CREDENTIALS],
  refine,
  validate,
  describe: (values, { config }) => ({ ...values, unprivileged: config.unprivileged === "1" ? null : false }),
  prepare,
  creationInputs,
});
