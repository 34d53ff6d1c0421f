import { driveAt, type Guest, optionsOf } from "../../../guest/guest.ts";
import { type OptionsWish, wishedText } from "../../../guest/wishes.ts";
import { matching } from "../../../objects/matching.ts";
import { cidrFault } from "../../../resources/guests/checks.ts";
import { addressCodec } from "../../../resources/guests/codecs.ts";
import { invertedFlagCodec } from "../../../schema/codecs.ts";
import type { Reporter } from "../../../schema/diagnostics.ts";
import { isKnown, mapValues, textIfKnown, type Value, type Values, valueAt } from "../../../schema/values.ts";
import { lowerMacCodec, wordCodec } from "../guest/codecs.ts";
import { numberOf, slotsOf } from "../guest/common.ts";
import {
  amount,
  block,
  choice,
  type DeviceSpec,
  type Field,
  type Fields,
  list,
  size,
  slotBlocks,
  slotOn,
  toggle,
  word,
} from "../guest/declare.ts";
import { itemsAt, survey } from "../guest/survey.ts";
import { invalid } from "../guest/validate.ts";
import { card, mountOption, mountPath, quota, storage } from "./common.ts";

const required = (field: Field): Field => ({ ...field, required: true });

const ACL: Readonly<Record<string, string>> = { true: "1", false: "0", default: "" };

const acl = choice("POSIX ACLs: `true`, `false` or `default`.", Object.keys(ACL), {
  option: "acl",
  codec: {
    encode: (value) => ACL[value.trim()] ?? "",
    decode: (held) => Object.keys(ACL).find((value) => ACL[value] === held) ?? "default",
  },
});

const MOUNT_OPTIONS = mapValues(
  {
    discard: "discard",
    lazy_time: "lazytime",
    no_atime: "noatime",
    no_device: "nodev",
    no_exec: "noexec",
    no_suid: "nosuid",
  },
  (name): Field => ({ ...mountOption(name), default: false }),
);
const { no_device: _device, no_exec: _exec, ...rootOptions } = MOUNT_OPTIONS;

const replicate = toggle("Includes it in replication.", { option: "replicate", default: true, serverDefault: true });

const anyMount: Fields = {
  guest_path: mountPath,
  read_only: toggle("Mounts it read-only.", { option: "ro" }),
  replicate,
  ...Object.fromEntries(Object.entries(MOUNT_OPTIONS).map(([name, field]) => [`option_${name}`, field])),
};
const dataMount: Fields = {
  storage,
  size: size(),
  acl,
  quota,
  backup: toggle("Includes it in backups.", { option: "backup", default: true }),
};
const hostPath = word("The host's directory. Only `root@pam` can set it.", {
  option: "volume",
  check: matching(/^\//, "an absolute path"),
});

const slotName = (prefix: string, slots: number): Field =>
  word(`Its slot, from \`${prefix}0\` to \`${prefix}${slots - 1}\`.`, {
    required: true,
    check: (slot) =>
      new RegExp(`^${prefix}(?:0|[1-9]\\d*)$`).test(slot) && numberOf(slot) < slots
        ? undefined
        : `${JSON.stringify(slot)} is not a slot. Use ${prefix}0 to ${prefix}${slots - 1}.`,
  });

/** Telmate took the bare number until 3.0.2-rc08. */
const cardSlot = (id: string): string => id.replace(/^(?=\d)/, "net");

const cardId = word("Its slot, from `net0` to `net15`, or that slot's number.", {
  required: true,
  same: (a, b) => cardSlot(a) === cardSlot(b),
  check: (id) => slotName("net", 16).check?.(cardSlot(id)),
});

function flatMount(item: Value): DeviceSpec {
  const slot = isKnown(valueAt(item, "type")) ? textIfKnown(item, "slot") : undefined;
  return { slot, media: "disk", idle: textIfKnown(item, "type") === "bind" ? Object.keys(dataMount) : ["host_path"] };
}

const mountSlot: Pick<Field, "device"> = { device: (_, path) => ({ slot: slotOn(path), media: "disk" }) };

function addressing(family: 4 | 6): Record<"address" | "dhcp" | "gateway", Field> {
  const option = family === 4 ? "ip" : "ip6";
  return {
    address: word("A static address, with its prefix length.", {
      option,
      codec: { ...addressCodec, decode: (held) => (held.includes("/") ? held : "") },
      check: cidrFault(family, ["manual"]),
    }),
    dhcp: toggle("Asks for an address by DHCP.", { option, codec: wordCodec("dhcp") }),
    gateway: card[`gateway${family}`],
  };
}

const slaac = toggle("Makes an IPv6 address from router advertisements.", { option: "ip6", codec: wordCodec("auto") });

const prefixed = (prefix: string, fields: Fields): Fields =>
  Object.fromEntries(Object.entries(fields).map(([name, field]) => [prefix + name, field]));

const anyCard: Fields = {
  name: card.name,
  bridge: required(card.bridge),
  mac: { ...card.mac, codec: lowerMacCodec },
  mtu: card.mtu,
  connected: toggle("Whether its link is up.", {
    option: "link_down",
    codec: invertedFlagCodec,
    default: true,
    serverDefault: true,
  }),
  firewall: toggle("Puts it behind the firewall.", { option: "firewall", default: true }),
  host_managed: toggle("Has the host set its addresses. On by default where the server has it.", {
    option: "host-managed",
    default: true,
    since: "9.1",
    codec: wordCodec("1"),
  }),
  rate_limit: amount("Its speed limit, in kB/s.", {
    option: "rate",
    codec: {
      encode: (rate) => (rate ? String(rate / 1000) : ""),
      decode: (held) => Math.round(Number(held) * 1000),
      normalize: (held) => String(Number(held)),
    },
  }),
  vlan_native: amount("Its VLAN.", { option: "tag", max: 4094 }),
};

/** The server refuses SLAAC on a card that the host manages, which is Telmate's default. */
function unmanagedForSlaac(wish: OptionsWish): OptionsWish {
  if (wishedText(wish, "ip6") !== "auto") return wish;
  return { ...wish, options: { ...wish.options, "host-managed": { value: null, fallback: "0" } } };
}

export const deviceFields: Fields = {
  root_mount: block(
    "Its root file system.",
    {
      storage: required(storage),
      size: size({ required: true }),
      acl,
      quota,
      replicate: { ...replicate, default: false },
      options: block("How it is mounted.", rootOptions),
    },
    { minItems: 1, device: () => ({ slot: "rootfs", media: "disk" }) },
  ),
  mount: list(
    "Its mount points, as a list.",
    {
      slot: slotName("mp", 256),
      type: choice("`data` for a volume, or `bind` for a directory of the host.", ["data", "bind"], {
        default: "data",
      }),
      host_path: hostPath,
      ...dataMount,
      ...anyMount,
    },
    { maxItems: 256, device: flatMount },
  ),
  mounts: block(
    "Its mount points, by slot.",
    slotBlocks(
      "mp",
      256,
      block("What the slot holds: one of these.", {
        bind: block("A directory of the host.", { host_path: required(hostPath), ...anyMount }, mountSlot),
        data: block(
          "A volume.",
          { ...dataMount, storage: required(storage), size: size({ required: true }), ...anyMount },
          mountSlot,
        ),
      }),
    ),
  ),
  network: list(
    "Its network cards, as a list.",
    {
      id: cardId,
      ...anyCard,
      ...prefixed("ipv4_", addressing(4)),
      ...prefixed("ipv6_", addressing(6)),
      slaac,
    },
    {
      maxItems: 16,
      device: (item) => ({ slot: textIfKnown(item, "id")?.replace(/^.+$/, cardSlot), refine: unmanagedForSlaac }),
    },
  ),
  networks: block(
    "Its network cards, by slot.",
    slotBlocks(
      "net",
      16,
      block(
        "A card.",
        {
          ...anyCard,
          ipv4: block("Its IPv4 settings.", addressing(4)),
          ipv6: block("Its IPv6 settings.", { ...addressing(6), slaac }),
        },
        { device: (_, path) => ({ slot: slotOn(path), refine: unmanagedForSlaac }) },
      ),
    ),
  ),
};

export function validateDevices(config: Values, report: Reporter): void {
  const on = survey(deviceFields, config).members.filter(({ value }) => value === true);
  for (const { key, path } of on.filter(({ field }) => field.option === "host-managed")) {
    if (!on.some((other) => other.key === key && other.path.at(-1) === "slaac")) continue;
    invalid(report, path, "Proxmox does not allow it together with slaac. Remove one of the two.");
  }
  for (const [index, mount] of itemsAt(config, "mount").entries()) {
    if (valueAt(mount, "type") === "bind" && valueAt(mount, "host_path") === null) {
      invalid(report, ["mount", index, "host_path"], "A bind mount needs it.");
    }
  }
}

export function outlineDevices(guest: Guest): Values {
  return {
    root_mount: [{ options: optionsOf(guest, "rootfs").mountoptions ? [{}] : [] }],
    mount: slotsOf(guest, "mp").map((slot) => ({ slot, type: driveAt(guest, slot)?.storage ? "data" : "bind" })),
    network: slotsOf(guest, "net").flatMap((id) => (numberOf(id) < 16 ? [{ id }] : [])),
  };
}
