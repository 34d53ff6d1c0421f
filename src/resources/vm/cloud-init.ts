import { flag, object, text, textList } from "../../guest/declare.ts";
import type { CloudInit, Desired, Password, Seed } from "../../guest/intent.ts";
import { MAX_SEED_BYTES, mendText } from "../../guest/seed/seed.ts";
import { matching } from "../../objects/matching.ts";
import type { Attribute, Attributes } from "../../schema/attributes.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import { mayBe, type Planned, plannedFrom, surely } from "../../schema/planned.ts";
import type { Change } from "../../schema/resource.ts";
import {
  entriesIfKnown,
  equal,
  formatPath,
  isKnown,
  isUnknown,
  mapValues,
  textIfKnown,
  UNKNOWN,
  type Value,
  type Values,
  valueAt,
} from "../../schema/values.ts";
import { movedToTwin, secretAt, secretChanged, withTwin } from "../../schema/write-only.ts";
import { sshKeysFault, volumeFault } from "../guests/checks.ts";
import { sshKeysCodec } from "../guests/codecs.ts";
import type { IntentContext } from "../guests/dialect.ts";
import { dnsOptions, passwordOptions } from "../guests/native/attributes.ts";
import { word } from "../guests/native/declare.ts";

const INLINE = { userData: "user_data", vendorData: "vendor_data", networkConfig: "network_config" } as const;
const SECRETS: readonly string[] = [...Object.values(INLINE), "password"];

/** A text for cloud-init, with its write-only twin. */
export function inline(
  name: string,
  description: string,
  options: Pick<Attribute, "conflicts" | "required">,
): Attributes {
  const check = (data: string): string | undefined =>
    Buffer.byteLength(data) > MAX_SEED_BYTES
      ? "It is larger than 1 MiB. Have the guest download what is big."
      : undefined;
  return withTwin(
    name,
    text(description, { ...options, api: false, same: (a, b) => mendText(a) === mendText(b), check }),
  );
}

const snippet = (what: string, option: string): Attributes[string] =>
  word(`The snippet to use as ${what}.`, { option, check: volumeFault(`local:snippets/${option}.yaml`) });

export const cloudInitAttribute = object(
  "What cloud-init sets up inside the guest. The VM gets a cloud-init drive if it has none.",
  {
    user: word("The user to set the keys and password for, in place of the image's default.", { api: "ciuser" }),
    ...passwordOptions("That user's password, or its hash. It is sent only when it changes."),
    ssh_keys: textList("Public keys; an item may hold several lines.", {
      api: "sshkeys",
      codec: sshKeysCodec,
      check: sshKeysFault,
    }),
    ...dnsOptions,
    upgrade: flag("Upgrades packages at first boot. Proxmox's drive does so by default; inline data does not.", {
      api: "ciupgrade",
    }),
    type: text("The format of the data. By default it suits `os_type`. Beside inline data it can only be `nocloud`.", {
      api: "citype",
      oneOf: ["nocloud", "configdrive2", "opennebula"],
    }),
    ...inline(
      "user_data",
      "Inline user data. With any inline data, the VM gets a small seed disk that replaces Proxmox's drive and carries the other settings too.",
      { conflicts: ["snippets"] },
    ),
    ...inline("vendor_data", "Inline vendor data.", { conflicts: ["snippets"] }),
    ...inline("network_config", "An inline network configuration, in place of the one made from `networks`.", {
      conflicts: ["snippets"],
    }),
    snippets: object(
      "Existing snippets that replace the parts that Proxmox makes.",
      {
        user: snippet("user data", "user"),
        vendor: snippet("vendor data", "vendor"),
        network: snippet("network configuration", "network"),
        meta: snippet("metadata", "meta"),
      },
      { api: "cicustom" },
    ),
    on_change: text(
      "What an edit of the settings or addresses does to a running VM: nothing until its `next_boot` (the default), `restart` it, or `replace` it.",
      { oneOf: ["next_boot", "restart", "replace"] },
    ),
    slot: text(
      "The drive's slot. By default it stays where it is, or takes a free one. A seed disk takes only a SCSI slot from here.",
      {
        check: matching(/^(?:ide|sata|scsi)\d+$/, 'an IDE, SATA or SCSI slot, such as "ide2"'),
      },
    ),
    storage: text("The storage for Proxmox's drive or the seed disk. By default, that of the VM's first disk."),
    iso_storage: text(
      "The storage that inline data is uploaded to for a moment, on its way to the seed disk. It must take `import` content. By default, one of the node's own.",
    ),
  },
);

/** The text in either form, if it is known. */
export function inlineText(values: Value, ...path: string[]): string | undefined {
  const given = secretAt(values, ...path);
  return typeof given === "string" ? mendText(given) : undefined;
}

function seedOf(settings: Value, { prior, config }: IntentContext): Seed | undefined {
  const version = (name: string): Value => valueAt(settings, `${name}_wo_version`);
  const stated = (name: string): Value => valueAt(settings, name) ?? version(name);
  if (Object.values(INLINE).every((name) => stated(name) === null)) return undefined;
  const revision = (name: string): string | undefined =>
    typeof version(name) === "number" ? `write-only ${version(name)}` : undefined;
  const moved = (name: string): boolean => !!prior && !!config && movedToTwin(prior, config, "cloud_init", name);
  const seed: Seed = {
    ...mapValues(INLINE, (name) => inlineText(settings, name)),
    revisions: mapValues(INLINE, revision),
    unknown: !isKnown(Object.values(INLINE).map(stated)),
    unknownNetwork: !isKnown(stated("network_config")),
  };
  if (!Object.values(INLINE).some(moved)) return seed;
  const revisions = mapValues(INLINE, (name) => (moved(name) ? inlineText(prior, "cloud_init", name) : revision(name)));
  return { ...seed, formerly: { ...seed, revisions } };
}

function passwordOf(settings: Value, { prior, config }: IntentContext): Password | undefined {
  const [plain, writeOnly, version] = ["password", "password_wo", "password_wo_version"].map((name) =>
    valueAt(settings, name),
  );
  const known = (value: Value | undefined) => (isUnknown(value) ? UNKNOWN : String(value).replace(/\r?\n$/, ""));
  if (plain !== null) return { value: known(plain), revision: known(plain), path: ["cloud_init", "password"] };
  if (writeOnly === null && version === null) return undefined;
  const revision = isUnknown(version) ? UNKNOWN : `write-only ${version}`;
  const moved = prior && config && movedToTwin(prior, config, "cloud_init", "password");
  const value = writeOnly ?? (moved ? valueAt(prior, "cloud_init", "password") : UNKNOWN);
  return { value: known(value), revision, path: ["cloud_init", "password_wo"] };
}

function addressesOf(values: Value): Value[] {
  const given = entriesIfKnown(values, "networks").map(([slot, card]) => [
    slot,
    ...["ipv4", "gateway4", "ipv6", "gateway6"].map((name) => valueAt(card, name)),
  ]);
  return given.filter((row) => row.slice(1).some((value) => value !== null)).sort();
}

function onChange(values: Values): Planned<Value> {
  const value = valueAt(values, "cloud_init", "on_change");
  return plannedFrom([value], () => value);
}

/** Any cloud-init setting, an address included, implies a drive. */
export function cloudInitIntent(values: Values, context: IntentContext): Pick<Desired, "cloudInit" | "password"> {
  const settings = valueAt(values, "cloud_init");
  if (settings === null && addressesOf(values).length === 0) return {};
  const cloudInit: CloudInit = {
    slot: textIfKnown(settings, "slot"),
    storage: textIfKnown(settings, "storage"),
    seed: seedOf(settings, context),
    uploadStorage: textIfKnown(settings, "iso_storage"),
    restart: mayBe(onChange(values), "restart"),
    path: [settings === null ? "networks" : "cloud_init"],
  };
  return { cloudInit, password: passwordOf(settings, context) };
}

export function validateCloudInit(config: Values, report: Reporter): void {
  const type = textIfKnown(config, "cloud_init", "type") ?? "nocloud";
  if (type === "nocloud" || Object.values(INLINE).every((name) => secretAt(config, "cloud_init", name) === null))
    return;
  const detail =
    "Inline data is written as nocloud, or for Windows as configdrive2. Remove type, or set it to nocloud.";
  report.error("Invalid cloud_init.type", detail, ["cloud_init", "type"]);
}

/** Refuses a text that cloud-init cannot load, if the text is new. Gives false if it did. */
export async function checkInline(
  { prior, config }: Change,
  at: readonly string[],
  report: Reporter,
): Promise<boolean> {
  const given = secretAt(config, ...at);
  if (typeof given !== "string" || (prior && !secretChanged(prior, config, ...at))) return true;
  const path = valueAt(config, ...at) === null ? [...at.slice(0, -1), `${at.at(-1)}_wo`] : at;
  const data = mendText(given);
  const isNetwork = at.at(-1) === "network_config";
  // Cloudbase-Init takes a network configuration in Debian's format, and scripts with first lines of its own.
  if (isNetwork ? /^\s*iface \S+ inet/m.test(data) : /^\s*(?:rem cmd|<script>|<powershell>)/i.test(data)) return true;
  // cloud-init tells the kind from the first text, whatever its indentation and letter case.
  if (isNetwork || /^\s*#cloud-config[ \t]*(?:\n|$)/i.test(data)) {
    const dropped = "\n".repeat(Math.max(given.split("\n").length - data.split("\n").length, 0));
    const fault = (await import("../../pve/cidata/yaml/check.ts")).yamlFault(dropped + data);
    if (fault) report.error(`Invalid ${formatPath(path)}`, fault, path);
    return !fault;
  }
  if (!/^\s*(?:#|Content-Type:|MIME-Version:|$)/i.test(data)) {
    const detail = "Its first line must say what it is, such as #cloud-config or #!/bin/sh.";
    report.warn(`cloud-init will ignore ${formatPath(path)}`, detail, path);
  }
  return true;
}

/** Refuses broken YAML, and replaces the VM if it is told to. */
export async function prepareCloudInit(change: Change, adopted: boolean, report: Reporter): Promise<void> {
  const { prior, planned, config } = change;
  for (const name of Object.values(INLINE)) await checkInline(change, ["cloud_init", name], report);
  // A group that is unknown as a whole does not replace a VM that never asked for that.
  if (isUnknown(planned.cloud_init) && !surely(onChange(prior ?? {}), "replace")) return;
  if (!prior || adopted || !mayBe(onChange(planned), "replace")) return;
  const moved = SECRETS.filter((name) => movedToTwin(prior, config, "cloud_init", name));
  const aside = ["on_change", "slot", "storage", "iso_storage", ...moved];
  const content = (values: Values): Value =>
    entriesIfKnown(values, "cloud_init")
      .filter(([name, value]) => value !== null && !aside.includes(name.replace(/_wo_version$/, "")))
      .sort();
  if (!equal(content(prior), content(planned))) change.replace = [...change.replace, ["cloud_init"]];
  if (!equal(addressesOf(prior), addressesOf(planned))) change.replace = [...change.replace, ["networks"]];
}
