import { RESERVED_VM_ID } from "../../../guest/cluster/vm-ids.ts";
import { decimal, flag, integer, object, text, textList, textMap, textSet } from "../../../guest/declare.ts";
import { matching } from "../../../objects/matching.ts";
import { type Attributes, field, types } from "../../../schema/attributes.ts";
import { invertedFlagCodec, listCodec, splitList } from "../../../schema/codecs.ts";
import { durationFault } from "../../../schema/duration.ts";
import { withTwin } from "../../../schema/write-only.ts";
import { addressFault, cidrFault, nameserversFault, tagsFault, volumeFault } from "../checks.ts";
import { addressCodec, descriptionCodec, tagsCodec, wordsCodec } from "../codecs.ts";
import { word } from "./declare.ts";
import { groupAttribute } from "./group.ts";
import { partAttributes } from "./parts/index.ts";
import { restoreAttribute } from "./restore.ts";

/** What is not a config key, or cannot safely be written as raw text. */
const NOT_EXTRA =
  /^(?:delete|revert|digest|force|skiplock|vmid|node|pool|ha|firewall|backup|idmap|lock|template|background_delay|cipassword|cloudinit|cdrom|rootfs|(?:ide|sata|scsi|virtio|efidisk|tpmstate|mp|unused)\d+)$/;

/** Identity, placement and what else VMs and containers have in common. */
export const common = {
  vm_id: integer("The VMID. If omitted, a free one is taken. Changing it replaces the guest.", {
    computed: true,
    replace: true,
    min: 100,
    max: RESERVED_VM_ID,
    names: "guest",
  }),
  description: text("Notes, shown as Markdown in the web interface.", { api: "description", codec: descriptionCodec }),
  tags: textSet("Tags. Their order and letter case do not matter.", {
    api: "tags",
    codec: tagsCodec,
    check: tagsFault,
  }),
  node: text("Pins the guest to a node. Changing it migrates the guest, and a move by anyone else is undone.", {
    conflicts: ["allowed_nodes"],
  }),
  allowed_nodes: textSet(
    "The nodes that Drover picks from, and between which it accepts moves. With neither this nor `node`, all.",
    {
      minItems: 1,
    },
  ),
  pool: text("The pool that it belongs to.", { refersTo: ["{pool}"] }),
  group: groupAttribute,
  clone: object(
    "Makes it as a copy of a template or another guest, from which it inherits all that is not mentioned.",
    {
      name: text("The source's name. Of several copies, the nearest is taken.", { conflicts: ["vm_id"] }),
      tags: textSet("Takes the newest template that has all these tags. A newer one is no change of source.", {
        conflicts: ["name", "vm_id"],
        check: (tags) => (tags.flatMap(splitList).length === 0 ? "Give at least one tag." : tagsFault(tags)),
      }),
      vm_id: integer("The source's VMID.", { min: 100, max: RESERVED_VM_ID }),
      linked: flag("Shares the template's disks instead of copying them."),
      storage: text("Where the copied disks go, for those that name no storage of their own."),
      snapshot: text("The source's snapshot to copy."),
    },
  ),
  restore: restoreAttribute,
  ...partAttributes,
  template: flag("Converts it to a template, which cannot be undone."),
  protection: flag("Forbids destroying it and removing its disks.", { api: "protection", serverDefault: false }),
  start_on_boot: flag("Starts it when its node boots.", { api: "onboot", serverDefault: false }),
  startup: object(
    "Its place in the order in which a node starts and stops guests. Setting it needs `Sys.Modify` on `/`.",
    {
      order: integer("Guests start from the lowest order up, and stop in reverse.", { option: "order", min: 0 }),
      up_delay: integer("Seconds to wait after starting it.", { option: "up", min: 0 }),
      down_delay: integer("Seconds to wait for it to shut down.", { option: "down", min: 0 }),
    },
    { api: "startup" },
  ),
  hook_script: word("A snippet that the node runs around each start and stop. Only `root@pam` can set it.", {
    api: "hookscript",
    check: volumeFault("local:snippets/hook.sh"),
  }),
  extra_config: textMap("Any config key that has no attribute, with its value as Proxmox spells it.", {
    checkKey: (key) => {
      if (!/^[a-z][\w-]*$/.test(key)) return `${JSON.stringify(key)} is not a config key that the API takes.`;
      return NOT_EXTRA.test(key) ? `${key} cannot be set as raw text. Use its attribute, if it has one.` : undefined;
    },
  }),
  node_name: text("Not used: it is there to tell those who come from bpg's resource of this name to write `node`.", {
    check: () =>
      "Rename node_name to node. To keep bpg's shape, use proxmox_virtual_environment_vm or proxmox_virtual_environment_vm2.",
  }),
} satisfies Attributes;

/** How Drover treats the guest. None of these reaches the server. */
export const conduct = {
  power: text(
    "`running` and `stopped` are enforced by every apply; `unmanaged` is never touched after creation. The default is `running` for a guest that Drover created, and `unmanaged` for one that was imported or moved.",
    { oneOf: ["running", "stopped", "unmanaged"] },
  ),
  start_on_create: flag("Starts it once it is created. By default, when `power` is `running`."),
  restart: text(
    "What to do when a change needs a restart: `if_needed` restarts, as the plan announces; `never` leaves the change pending; `fail` refuses the plan. The default is `if_needed`, or `never` when `power` is `unmanaged`.",
    { oneOf: ["if_needed", "never", "fail"] },
  ),
  rebuild_on_source_change: flag(
    "Has an edit of `clone` or `image` give it fresh copies of the disks that came from there, as an update in place. Their contents are lost. Its VMID, MAC addresses, settings and other disks stay.",
  ),
  rollback_on_failure: flag(
    "Puts the old settings and disks back, and starts it again, if it fails `wait_for` after an update. That is the default in a `group`. For that its power is cut if it does not shut down in time. A guest that ran and no longer starts always gets them back.",
  ),
  on_disk_removal: text(
    "Whether a disk that leaves the configuration is kept as an unused disk (`detach`, the default) or destroyed (`delete`).",
    {
      oneOf: ["detach", "delete"],
    },
  ),
  unlisted_devices: text(
    "`remove` takes out every device that the configuration does not list; disks are only detached. The default is `keep`.",
    {
      oneOf: ["keep", "remove"],
    },
  ),
  assume_bridges: textSet(
    "Bridges that are taken to exist although a node does not list them, as it does not those in `/etc/network/interfaces.d`.",
  ),
  timeout: text("The deadline for creating, updating or destroying it. The default is `30m`.", {
    check: durationFault,
  }),
  shutdown_timeout: text(
    "How long it may take to shut down before its power is cut. Without it, Drover waits 3 minutes and then fails, leaving the guest on; only a destroy then cuts the power.",
    {
      check: durationFault,
    },
  ),
} satisfies Attributes;

export function waitFor(more: Attributes = {}): Attributes[string] {
  return object(
    "What to wait for after Drover starts it; running out of time is an error. If omitted, Drover waits a short while for an address, and only warns. `{}` waits for nothing.",
    {
      ipv4: flag("An IPv4 address that is neither loopback nor link-local."),
      ipv6: flag("An IPv6 address that is neither loopback nor link-local."),
      networks: textSet("The cards that must each have the addresses. By default any one card will do."),
      ...more,
      timeout: text("How long to wait. The default is `5m`.", { check: durationFault }),
    },
  );
}

const card = types.object({
  mac: text("Its MAC address."),
  ipv4_addresses: textList("Its IPv4 addresses."),
  ipv6_addresses: textList("Its IPv6 addresses."),
});

export const outputs = {
  id: text("The VMID, as text.", { output: true }),
  current_node: text("The node that it is on.", { output: true }),
  status: text("`running` or `stopped`.", { output: true }),
  ipv4_address: text("The first IPv4 address of its first card that has one; null while it is stopped.", {
    output: true,
  }),
  ipv6_address: text("The first IPv6 address of its first card that has one, link-local ones aside.", { output: true }),
  interfaces: field(types.map(card), "Each card's `mac`, `ipv4_addresses` and `ipv6_addresses`, by slot.", {
    output: true,
    syntax: "plain",
  }),
  volumes: textMap("Each disk's volume ID, by slot.", { output: true }),
  pending: textList("The config keys whose changes wait for a restart.", { output: true }),
  removed_devices: textList('The slots that this apply takes out under `unlisted_devices = "remove"`.', {
    output: true,
  }),
} satisfies Attributes;

/** The options that a VM's card and a container's share. */
export const cardOptions = {
  bridge: word("The bridge or VNet that it is plugged into. A new card's default is `vmbr0`; if dropped, it stays.", {
    option: "bridge",
    refersTo: ["{vnet}", "{interface}"],
  }),
  vlan: integer("The VLAN tag for its traffic.", { option: "tag", min: 1, max: 4094 }),
  trunks: textList("The VLANs that pass through it, as IDs or ranges.", {
    option: "trunks",
    codec: listCodec(";", "unordered"),
    check: (trunks) =>
      trunks.map(matching(/^\d+(?:-\d+)?$/, 'a VLAN ID or range, such as "20" or "100-199"')).find(Boolean),
  }),
  firewall: flag("Applies the guest's firewall rules to it.", { option: "firewall", serverDefault: false }),
  connected: flag("Whether its link is up.", { option: "link_down", codec: invertedFlagCodec, serverDefault: true }),
  rate_limit: decimal("Its speed limit in MB/s.", { option: "rate", min: 0 }),
} satisfies Attributes;

/** A card's addresses. `api` names the key that holds them, if not the card's own. */
export function addressOptions(words: readonly string[], api?: "ipconfig#"): Attributes {
  const shared = { api, codec: addressCodec };
  const list = (all: readonly string[]): string => all.map((each) => `\`${each}\``).join(", ");
  return {
    ipv4: text(`An address with its prefix length, or ${list(words)}.`, {
      ...shared,
      option: "ip",
      check: cidrFault(4, words),
    }),
    gateway4: text("The IPv4 gateway, beside a static address.", { ...shared, option: "gw", check: addressFault(4) }),
    ipv6: text(`An address with its prefix length, or ${list([...words, "auto"])}.`, {
      ...shared,
      option: "ip6",
      check: cidrFault(6, [...words, "auto"]),
    }),
    gateway6: text("The IPv6 gateway, beside a static address.", { ...shared, option: "gw6", check: addressFault(6) }),
  };
}

export const dnsOptions = {
  dns_servers: textList("DNS servers. By default, the node's.", {
    api: "nameserver",
    codec: wordsCodec,
    check: nameserversFault,
  }),
  search_domains: textList("DNS search domains. By default, the node's.", {
    api: "searchdomain",
    codec: wordsCodec,
  }),
} satisfies Attributes;

/** A password that is either stored as a secret or write-only. */
export function passwordOptions(whose: string, { versionOptional = false } = {}): Attributes {
  const check = (password: string): string | undefined =>
    password.trim() === "" ? "It is empty. Leave it out to set none." : undefined;
  const password = text(`${whose} It is kept in the state.`, { api: false, sensitive: true, check });
  return withTwin("password", password, { versionOptional });
}
