import { flag, object, text, textList } from "../../guest/declare.ts";
import type { CloudInit, Desired, Password, Seed } from "../../guest/intent.ts";
import { MAX_SEED_BYTES, mendText } from "../../guest/seed/seed.ts";
import { matching } from "../../objects/matching.ts";
import type { Attributes } from "../../schema/attributes.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import { mayBe, type Planned, plannedFrom, surely } from "../../schema/planned.ts";
import type { Change } from "../../schema/resource.ts";
import {
  entriesIfKnown,
  equal,
  formatPath,
  isKnown,
  isUnknown,
  textAt,
  textIfKnown,
  UNKNOWN,
  type Value,
  type Values,
  valueAt,
} from "../../schema/values.ts";
import { sshKeysFault, volumeFault } from "../guests/checks.ts";
import { sshKeysCodec } from "../guests/codecs.ts";
import { dnsOptions, passwordOptions } from "../guests/native/attributes.ts";
import { word } from "../guests/native/declare.ts";

const INLINE = ["user_data", "vendor_data", "network_config"] as const;

function inline(description: string): Attributes[string] {
  return text(description, {
    conflicts: ["snippets", "type"],
    same: (a, b) => mendText(a) === mendText(b),
    check: (data) =>
      Buffer.byteLength(data) > MAX_SEED_BYTES
        ? "It is larger than 1 MiB. Have the guest download what is big."
        : undefined,
  });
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
    type: text("The format of Proxmox's drive. By default it suits `os_type`.", {
      api: "citype",
      oneOf: ["nocloud", "configdrive2", "opennebula"],
    }),
    user_data: inline(
      "Inline user data. With any inline data, Drover makes an ISO of its own that replaces Proxmox's drive and carries the other settings too.",
    ),
    vendor_data: inline("Inline vendor data."),
    network_config: inline("An inline network configuration, in place of the one made from `networks`."),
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
    slot: text("The drive's slot. By default it stays where it is, or takes a free one.", {
      check: matching(/^(?:ide|sata|scsi)\d+$/, 'an IDE, SATA or SCSI slot, such as "ide2"'),
    }),
    storage: text("The storage for Proxmox's drive. By default, that of the VM's first disk."),
    iso_storage: text("The storage for the ISO of inline data. By default a shared one, if there is any."),
  },
);

function seedOf(settings: Value): Seed | undefined {
  const parts = INLINE.map((name) => valueAt(settings, name));
  if (parts.every((part) => part === null)) return undefined;
  const [userData, vendorData, networkConfig] = parts.map((part) =>
    typeof part === "string" ? mendText(part) : undefined,
  );
  return {
    userData,
    vendorData,
    networkConfig,
    storage: textIfKnown(settings, "iso_storage"),
    unknown: !isKnown(parts),
    unknownNetwork: !isKnown(parts[2]),
  };
}

function passwordOf(settings: Value): Password | undefined {
  const [plain, writeOnly, version] = ["password", "password_wo", "password_wo_version"].map((name) =>
    valueAt(settings, name),
  );
  const known = (value: Value | undefined) => (isUnknown(value) ? UNKNOWN : String(value).replace(/\r?\n$/, ""));
  if (plain !== null) return { value: known(plain), revision: known(plain), path: ["cloud_init", "password"] };
  if (writeOnly === null && version === null) return undefined;
  const revision = isUnknown(version) ? UNKNOWN : `write-only ${version}`;
  return { value: writeOnly === null ? UNKNOWN : known(writeOnly), revision, path: ["cloud_init", "password_wo"] };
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
export function cloudInitIntent(values: Values): Pick<Desired, "cloudInit" | "password"> {
  const settings = valueAt(values, "cloud_init");
  if (settings === null && addressesOf(values).length === 0) return {};
  const cloudInit: CloudInit = {
    slot: textIfKnown(settings, "slot"),
    storage: textIfKnown(settings, "storage"),
    seed: seedOf(settings),
    restart: mayBe(onChange(values), "restart"),
    path: [settings === null ? "networks" : "cloud_init"],
  };
  return { cloudInit, password: passwordOf(settings) };
}

export function validateCloudInit(config: Values, report: Reporter): void {
  const [writeOnly, version] = ["password_wo", "password_wo_version"].map((name) =>
    valueAt(config, "cloud_init", name),
  );
  if ((writeOnly === null) === (version === null)) return;
  const path = ["cloud_init", writeOnly === null ? "password_wo_version" : "password_wo"];
  report.error(
    `Invalid ${formatPath(path)}`,
    "password_wo and password_wo_version go together. Set both, or neither.",
    path,
  );
}

/** Refuses broken YAML, and replaces the VM if it is told to. */
export async function prepareCloudInit(change: Change, adopted: boolean, report: Reporter): Promise<void> {
  const { prior, planned } = change;
  for (const name of INLINE) {
    const path = ["cloud_init", name];
    const given = textIfKnown(planned, ...path);
    if (given === undefined || given === textAt(prior, ...path)) continue;
    const data = mendText(given);
    // cloud-init tells the kind from the first text, whatever its indentation and letter case.
    if (name === "network_config" || /^\s*#cloud-config[ \t]*(?:\n|$)/i.test(data)) {
      const dropped = "\n".repeat(Math.max(given.split("\n").length - data.split("\n").length, 0));
      const fault = (await import("../../guest/seed/files.ts")).yamlFault(dropped + data);
      if (fault) report.error(`Invalid ${formatPath(path)}`, fault, path);
    } else if (!/^\s*(?:#|Content-Type:|MIME-Version:|$)/i.test(data)) {
      report.warn(
        `cloud-init will ignore ${formatPath(path)}`,
        "Its first line must say what it is, such as #cloud-config or #!/bin/sh.",
        path,
      );
    }
  }
  // A group that is unknown as a whole does not replace a VM that never asked for that.
  if (isUnknown(planned.cloud_init) && !surely(onChange(prior ?? {}), "replace")) return;
  if (!prior || adopted || !mayBe(onChange(planned), "replace")) return;
  const content = (values: Values): Value =>
    entriesIfKnown(values, "cloud_init")
      .filter(([name, value]) => value !== null && !["on_change", "slot", "storage", "iso_storage"].includes(name))
      .sort();
  if (!equal(content(prior), content(planned))) change.replace = [...change.replace, ["cloud_init"]];
  if (!equal(addressesOf(prior), addressesOf(planned))) change.replace = [...change.replace, ["networks"]];
}
