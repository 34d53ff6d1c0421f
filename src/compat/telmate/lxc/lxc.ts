import { flag, text, textList } from "../../../guest/declare.ts";
import { driveAt, drivesOf, type Guest, isTemplate } from "../../../guest/guest.ts";
import { amend, type Desired, type Intent, type SourceSpec } from "../../../guest/intent.ts";
import type { PrivateData } from "../../../guest/private-data.ts";
import { driveWish, hasOptions, satisfied, withDrive } from "../../../guest/wishes.ts";
import { cidrFault, nameFault, nameserversFault, volumeFault } from "../../../resources/guests/checks.ts";
import { addressCodec, macCodec } from "../../../resources/guests/codecs.ts";
import type { IntentContext } from "../../../resources/guests/dialect.ts";
import type { Reporter } from "../../../schema/diagnostics.ts";
import { known, NOT_KNOWN, plannedFrom } from "../../../schema/planned.ts";
import type { Change } from "../../../schema/resource.ts";
import {
  isKnown,
  isUnknown,
  isValues,
  mapValues,
  numberIfKnown,
  textIfKnown,
  UNKNOWN,
  type Unknown,
  type Values,
  valueAt,
} from "../../../schema/values.ts";
import { semicolonCodec, spacedCodec } from "../guest/codecs.ts";
import * as shared from "../guest/common.ts";
import {
  amount,
  block,
  choice,
  count,
  type Fields,
  fraction,
  list,
  retired,
  size,
  toggle,
  unordered,
  word,
} from "../guest/declare.ts";
import { telmateDialect } from "../guest/dialect.ts";
import { itemsAt } from "../guest/survey.ts";
import { byId, vlanCodec } from "../vm/devices.ts";
import { card, credentials, credentialsOf, feature, storage, volumeOf, warnOfCredentialsOnClone } from "./common.ts";
import {
  asMounted,
  carriedVolumes,
  idleOnBind,
  mountPointFields,
  validateMountSize,
  volumeFlags,
} from "./mount-point.ts";

const atCreation = (description: string) => flag(`${description} It is used only at creation.`, { api: false });

const devices: Fields = {
  rootfs: block(
    "Its root file system.",
    {
      storage: { ...storage, required: true },
      size: size({ required: true }),
      ro: toggle("Mounts it read-only.", { option: "ro" }),
      ...volumeFlags,
      volume: word("Its volume.", { output: true, derive: volumeOf }),
    },
    { echoed: true, device: () => ({ slot: "rootfs", media: "disk" }) },
  ),
  mountpoint: list(
    "Its mount points.",
    {
      key: text("Any text. Telmate told the blocks apart by it, and Drover does so by `slot`.", { required: true }),
      ...mountPointFields,
      file: word("Its volume, without the storage.", {
        computed: true,
        derive: (guest, slot) => volumeOf(guest, slot).replace(/^[^:/]+:/, ""),
      }),
    },
    {
      device: (item) => ({
        slot: numberIfKnown(item, "slot") === undefined ? undefined : `mp${numberIfKnown(item, "slot")}`,
        media: "disk",
        idle: idleOnBind(item),
        demanded: true,
        refine: (wish) => asMounted(wish, item),
      }),
    },
  ),
  network: list(
    "Its network cards. Each keeps its slot, by its name, when another is removed.",
    {
      id: count("Its slot's number.", { output: true }),
      name: card.name,
      bridge: { ...card.bridge, sticky: true },
      hwaddr: { ...card.mac, codec: macCodec },
      ip: word("An IPv4 address with its prefix length, `dhcp` or `manual`.", {
        option: "ip",
        codec: addressCodec,
        check: cidrFault(4, ["dhcp", "manual"]),
      }),
      gw: card.gateway4,
      ip6: word("The same for IPv6, or `auto`.", {
        option: "ip6",
        codec: addressCodec,
        check: cidrFault(6, ["auto", "dhcp", "manual"]),
      }),
      gw6: card.gateway6,
      firewall: toggle("Puts it behind the firewall.", { option: "firewall" }),
      mtu: card.mtu,
      rate: fraction("Its speed limit, in MB/s.", { option: "rate" }),
      tag: count("Its VLAN.", { option: "tag", computed: true, codec: vlanCodec, min: -1, max: 4094 }),
      trunks: word("The VLANs that pass through it.", { option: "trunks", computed: true, codec: semicolonCodec }),
      type: choice("Its kind.", ["veth"], { option: "type", computed: true, sticky: true, serverDefault: "veth" }),
    },
    { device: byId("net") },
  ),
};

const fields: Fields = {
  ...shared.common,
  vmid: shared.vmId,
  current_node: shared.currentNode,
  hostname: word("Its host name. If dropped, it stays.", { api: "hostname", sticky: true, check: nameFault }),
  description: { ...shared.description, default: undefined },
  tags: shared.tagText,
  protection: shared.protection,
  ...shared.availability,

  ostemplate: word("The system archive that it is made from. Changing it replaces the container.", {
    api: false,
    replace: true,
    check: volumeFault("local:vztmpl/debian-13-standard_13.1-2_amd64.tar.zst"),
  }),
  clone: word("The name or VMID of the container to clone. Changing it replaces this one.", {
    api: false,
    replace: true,
  }),
  clone_storage: word("The storage for a full clone's volumes. It is used only at creation.", { api: false }),
  full: atCreation("Makes a full clone, and not a linked one."),
  restore: atCreation("Takes `ostemplate` as a backup to restore."),
  force: atCreation("Lets a restore overwrite the container that has `vmid`."),
  unique: atCreation("Gives a restored container new MAC addresses."),
  ignore_unpack_errors: atCreation("Goes on when the archive unpacks with errors."),
  bwlimit: count("The speed limit for unpacking, in KiB/s. It is used only at creation.", { api: false }),
  unprivileged: flag("Maps its users to unprivileged ones of the host. It cannot be changed later.", {
    api: false,
    default: false,
  }),
  ...credentials,
  template: flag("Makes it a template, which cannot be undone."),
  lock: retired(text("Proxmox's own mark of a running task."), "A lock would bar every later change. Use protection."),

  start: flag("Starts it at creation. Changing this starts or stops it; otherwise its power is left alone.", {
    default: false,
    api: false,
  }),
  onboot: { ...shared.startAtBoot, default: false },
  startup: shared.startupText,
  hookscript: word("A snippet that runs as it starts and stops. Only `root@pam` can set it.", {
    api: "hookscript",
    check: volumeFault("local:snippets/hook.sh"),
  }),
  arch: word("Its architecture. If omitted, Proxmox detects it.", { api: "arch", default: "amd64", sticky: true }),
  ostype: word("Its distribution. If omitted, Proxmox detects it.", { api: "ostype", computed: true, sticky: true }),
  cores: amount("The cores that it may use. By default, all.", { api: "cores", max: 8192 }),
  cpulimit: fraction("The most CPU time that it gets, in cores; 0 is no limit.", {
    api: "cpulimit",
    default: 0,
    serverDefault: 0,
  }),
  cpuunits: amount("Its weight against other guests.", { api: "cpuunits", default: 1024 }),
  memory: count("Its memory, in MiB.", { api: "memory", default: 512, serverDefault: 512, min: 16 }),
  swap: count("Its swap space, in MiB.", { api: "swap", default: 0, serverDefault: 512 }),
  cmode: choice("What the console command opens.", ["tty", "console", "shell"], {
    api: "cmode",
    default: "tty",
    serverDefault: "tty",
  }),
  console: toggle("Attaches `/dev/console`.", { api: "console", default: true, serverDefault: true }),
  tty: count("The number of terminals.", { api: "tty", default: 2, serverDefault: 2, max: 6 }),
  nameserver: word("Its DNS servers.", {
    api: "nameserver",
    codec: spacedCodec,
    check: (each) => nameserversFault([each]),
  }),
  searchdomain: word("Its DNS search domains.", { api: "searchdomain", codec: spacedCodec }),
  features: unordered(
    block(
      "What it may do beyond the usual. Only `root@pam` can change any but `nesting`.",
      {
        nesting: feature("Containers inside it.", "nesting"),
        keyctl: feature("The `keyctl` call.", "keyctl"),
        fuse: feature("FUSE file systems.", "fuse"),
        mknod: feature("Making device nodes.", "mknod"),
        mount: word("The file system types that it may mount, such as `nfs;cifs`.", {
          option: "mount",
          default: "",
          codec: semicolonCodec,
        }),
      },
      { api: "features" },
    ),
  ),
  ...devices,
  unused: textList("Its detached volumes.", { output: true }),
};

function sourceOf(values: Values): SourceSpec | Unknown {
  if (["clone", "ostemplate"].some((name) => isUnknown(values[name]))) return UNKNOWN;
  const [clone, volume, storage] = ["clone", "ostemplate", "clone_storage"].map((name) =>
    textIfKnown(values, name)?.trim(),
  );
  if (clone) {
    const linked = values.full !== true;
    const named = /^\d+$/.test(clone) ? { vmId: Number(clone) } : { name: clone };
    return {
      type: "clone",
      orGuest: true,
      ...named,
      linked,
      storage: (!linked && storage) || undefined,
      path: ["clone"],
    };
  }
  const given = ["restore", "force", "unique", "ignore_unpack_errors", "bwlimit"].filter((name) => values[name]);
  const params = Object.fromEntries(given.map((name) => [name.replaceAll("_", "-"), String(Number(values[name]))]));
  const unprivileged = values.unprivileged === true;
  return {
    type: "archive",
    volume: volume ?? "",
    ...credentialsOf(values),
    params,
    unprivileged,
    path: ["ostemplate"],
  };
}

/** As in Telmate, `start` acts only when it changes. */
function powerOf({ start }: Values, { prior, config, data }: IntentContext): Desired["power"] {
  if (isUnknown(start)) return NOT_KNOWN;
  if (!prior || Boolean(start) === Boolean(prior.start)) return known("unmanaged");
  if (start) return known("running");
  return known(data.imported && data.owned === undefined && config?.start === null ? "unmanaged" : "stopped");
}

function withCarriedVolumes(intent: Intent, values: Values, { prior }: IntentContext): Intent {
  const carried = carriedVolumes(itemsAt(prior, "mountpoint"), itemsAt(values, "mountpoint"));
  const keys = mapValues(intent.desired.keys, (wish, slot) => {
    const value = carried.get(slot);
    if (!value || !hasOptions(wish) || wish.drive?.volume?.value) return wish;
    return withDrive(wish, { volume: { value, path: wish.path } });
  });
  return amend(intent, { desired: { keys }, policy: carried.size > 0 ? { restart: known("if_needed") } : {} });
}

/** This form cannot forbid restarts, and Telmate makes none. So only a move, which needs a stop, gets one. */
function mustStop({ nodes, keys }: Desired, { seen }: PrivateData): boolean {
  if (!seen) return false;
  const moves = drivesOf(seen).some(([slot]) => {
    const { storage } = driveWish(keys[slot]);
    return !!storage?.value && !satisfied(storage, driveAt(seen, slot)?.storage);
  });
  return moves || (nodes !== undefined && (isUnknown(nodes) || !nodes.includes(seen.node)));
}

function prepare(change: Change, { seen }: PrivateData, report: Reporter): void {
  const { prior, config, planned } = change;
  if (!prior && !config.clone && !config.ostemplate) {
    report.error("A new container needs a source", "Set ostemplate to a system archive, or clone to a container.", [
      "ostemplate",
    ]);
  }
  if (!prior && config.clone) warnOfCredentialsOnClone(config, report);
  if (!prior && config.clone_storage && !config.full) {
    report.warn("clone_storage has no effect", "A linked clone stays on its template's storage. Set full = true.", [
      "clone_storage",
    ]);
  }
  if (!prior || change.replace.length > 0) return;
  if (config.unprivileged === null) change.planned = { ...planned, unprivileged: valueAt(prior, "unprivileged") };
  else if (
    seen &&
    isKnown(config.unprivileged) &&
    ![prior.unprivileged, seen.config.unprivileged === "1"].some((held) => held === config.unprivileged)
  ) {
    const detail = "Proxmox sets it only at creation. Put the value back, or rebuild the container with -replace.";
    report.error("unprivileged cannot be changed", detail, ["unprivileged"]);
  }
}

function outline(guest: Guest): Values {
  return {
    rootfs: [{}],
    mountpoint: shared
      .slotsOf(guest, "mp")
      .map((slot) => ({ slot: shared.numberOf(slot), key: String(shared.numberOf(slot)) })),
    network: shared.slotsOf(guest, "net").map((slot) => ({ id: shared.numberOf(slot) })),
    features: "features" in guest.config ? [{}] : [],
    start: guest.running,
    unprivileged: guest.config.unprivileged === "1",
    template: isTemplate(guest) || null,
  };
}

export const lxcDialect = telmateDialect({
  kind: "lxc",
  description:
    "An LXC container, in Telmate's older form.\n\nA clone keeps what its template has and the configuration does not mention.",
  fields,
  vmIdAttribute: "vmid",
  positional: [{ list: "network", attribute: "id", name: "name", bus: () => "net" }],
  ...{ outline, prepare },
  source: sourceOf,
  upgrade: (state) => ({
    ...state,
    // 2.9 set one core when none was written, and Telmate 3 would lift that limit. It stays.
    ...(!("current_node" in state) && state.cores === 1 && { cores: null }),
    network: itemsAt(state, "network").map((each, index) =>
      isValues(each) ? { ...each, id: each.id ?? index } : each,
    ),
  }),
  validate: (config, report) => {
    for (const [index, item] of itemsAt(config, "mountpoint").entries())
      validateMountSize(item, ["mountpoint", index], report);
  },
  refine: (intent, values, context) =>
    withCarriedVolumes(
      amend(intent, {
        desired: {
          template: plannedFrom(
            [values.template],
            () =>
              values.template === true ||
              (context.prior?.template === true && values.template === false ? false : undefined),
          ),
          power: powerOf(values, context),
        },
        creation: { start: values.start === true },
        policy: {
          restart: plannedFrom([context.config?.mountpoint, context.config?.rootfs], () =>
            mustStop(intent.desired, context.data) ? "if_needed" : "never",
          ),
        },
      }),
      values,
      context,
    ),
  outputs: ({ guest }, values) => ({
    unused: shared.slotsOf(guest, "unused").map((slot) => guest.config[slot] ?? ""),
    template: values.template === null ? null : isTemplate(guest),
  }),
  shows: { unused: ["volumes"] },
});
