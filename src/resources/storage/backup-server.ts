import { defineObject, textOf } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { flag, text } from "../../schema/attributes.ts";
import { caselessCodec } from "../../schema/codecs.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import type { Change } from "../../schema/resource.ts";
import { textAt, textIfKnown, type Value } from "../../schema/values.ts";
import { secretAt, withTwin } from "../../schema/write-only.ts";
import { backups, commonAttributes, storageEndpoint } from "./fields.ts";
import { waysToReplace } from "./pool-plan.ts";

const KEY_NEEDED = "The backups made so far can be restored only with that key.";

function checkKey(json: string): string | undefined {
  try {
    if (json === "" || "data" in JSON.parse(json)) return undefined;
  } catch {
    // The parser's message would quote the key.
  }
  return "It must be the JSON key file that proxmox-backup-client writes.";
}

/** Whether the key that the server uses, known by its fingerprint, can be the one that is asked for. */
function fits(fingerprint: string | undefined, key: string | undefined): boolean {
  if (fingerprint === undefined) return false;
  return key === undefined || fingerprint === "1" || key.includes(fingerprint);
}

const KEY_SOURCES = ["encryption_key", "encryption_key_wo_version", "generate_encryption_key"];

const isSet = (value: Value | undefined): boolean => Boolean(value) || value === 0;

function planKey(change: Change, report: Reporter): void {
  const { prior, planned, config } = change;
  const fingerprint = textAt(prior, "encryption_key_fingerprint");
  // After an import a key is taken on trust, but never one that the storage plainly does not use.
  const added = KEY_SOURCES.filter((name) => prior && isSet(planned[name]) && !isSet(prior[name]));
  if (
    added.length > 0 &&
    change.replace.length === 0 &&
    !fits(fingerprint, textIfKnown(secretAt(config, "encryption_key")))
  ) {
    change.replace = added.map((name) => [name]);
  }
  const [cause] = change.replace;
  const key = textIfKnown(secretAt(config, "encryption_key"));
  // The key survives only where the configuration is known to hold it.
  const kept = key && (key === prior?.encryption_key || (fingerprint !== "1" && fits(fingerprint, key)));
  if (!cause || fingerprint === undefined || kept) return;
  report.error(
    `Replacing the storage ${prior?.id} would delete its encryption key`,
    `${KEY_NEEDED} A replacement keeps it only if encryption_key holds that very key. ${waysToReplace(cause[0])}`,
    cause,
  );
}

export const backupServer = defineObject({
  ...storageEndpoint("pbs"),
  noun: "Backup Server storage",
  description:
    "A storage on a Proxmox Backup Server. Destroying it leaves the backups, and removes the cluster's copy of their encryption key.",
  importExample: "backups",
  unreadable: ["encryption_key", "generate_encryption_key"],
  attributes: {
    ...commonAttributes(["backup", "none"]),
    server: text("The server's host name or address.", { required: true, replace: true }),
    datastore: text("The datastore on that server.", { required: true, replace: true }),
    namespace: text("The namespace within the datastore."),
    username: text("The user or API token that logs in.", { required: true }),
    ...withTwin("password", text("Its password or secret.", { required: true, sensitive: true })),
    fingerprint: text("The SHA-256 fingerprint of the server's certificate, if no trusted authority signed it.", {
      codec: caselessCodec,
      check: (value) =>
        matching(/^(([\da-f]{2}:){31}[\da-f]{2})?$/i, "32 pairs of hex digits, separated by colons")(value.trim()),
    }),
    ...withTwin(
      "encryption_key",
      text("The key that encrypts backups, as JSON.", {
        api: "encryption-key",
        sensitive: true,
        replace: true,
        check: checkKey,
      }),
    ),
    generate_encryption_key: flag("Whether the server makes a key.", {
      api: false,
      replace: true,
      serverDefault: false,
    }),
    generated_encryption_key: text("The key that the server made. Keep a copy: without it no backup can be restored.", {
      api: false,
      output: true,
      sensitive: true,
    }),
    encryption_key_fingerprint: text("The fingerprint of the key in use.", { api: false, output: true }),
    backups,
  },
  validate(config, report) {
    if (typeof secretAt(config, "encryption_key") !== "string" || config.generate_encryption_key !== true) return;
    const detail = "It cannot be set together with generate_encryption_key. Remove one of the two.";
    const name = config.encryption_key_wo ? "encryption_key_wo" : "encryption_key";
    report.error(`Invalid ${name}`, detail, [name]);
  },
  plan: planKey,
  planDelete({ id, encryption_key_fingerprint: fingerprint }, op) {
    if (fingerprint)
      op.warn(`Destroying the storage ${id} deletes its encryption key`, `${KEY_NEEDED} Save a copy first.`);
  },
  // The configuration holds the key's fingerprint, or 1 for a key that has none.
  derive: (row) => ({ encryption_key_fingerprint: textOf(row["encryption-key"]) || null }),
  send: {
    async create(params, { api, state }) {
      const generate = state.generate_encryption_key;
      const path = apiPath`/storage/${state.id}`;
      // A generated key is told once. If the answer is lost, the still unused storage is removed and made again.
      const happened = async (): Promise<boolean> =>
        generate
          ? unless(api.write("DELETE", path), "absent").then(() => false)
          : (await unless(api.get(path), "absent")) !== undefined;
      const reply = await api.write<{ config?: { "encryption-key"?: string } }>(
        "POST",
        "/storage",
        generate ? { ...params, "encryption-key": "autogen" } : params,
        { happened },
      );
      return { generated_encryption_key: (generate && reply?.config?.["encryption-key"]) || null };
    },
  },
});
