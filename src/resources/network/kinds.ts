import { matching } from "../../objects/matching.ts";
import { type Codec, flag, integer, text, textList } from "../../schema/attributes.ts";
import { flagCodec, splitList } from "../../schema/codecs.ts";
import { isKnown, UNKNOWN } from "../../schema/values.ts";
import { defineInterface, namesCodec } from "./interface.ts";

/** The server takes the key's presence for true, even with the value 0. */
const presenceCodec: Codec<boolean> = { ...flagCodec, encode: (value) => (value ? "1" : "") };

const spaced = (list: string): string => splitList(list).join(" ");

export const bridge = defineInterface({
  description: "A Linux bridge on a node.",
  noun: "bridge",
  type: "bridge",
  importExample: "pve:vmbr2",
  attributes: {
    ports: textList("The interfaces that are plugged into it, in any order.", {
      api: "bridge_ports",
      codec: namesCodec,
      refersTo: ["{interface}"],
    }),
    vlan_aware: flag("Whether it carries tagged VLANs.", {
      computed: true,
      serverDefault: false,
      api: "bridge_vlan_aware",
      codec: presenceCodec,
    }),
    vids: text("The VLANs that it carries, as `10 20 100-200`. All of `2-4094`, unless given. It needs `vlan_aware`.", {
      computed: true,
      api: "bridge_vids",
      codec: { encode: spaced, decode: spaced, normalize: spaced },
      check: matching(/^\s*\d+(-\d+)?([\s,;]+\d+(-\d+)?)*\s*$/, 'a list of tags and ranges, such as "10 20 100-200"'),
    }),
  },
  validate({ vids = null, vlan_aware = null }, report) {
    if (vids !== null && isKnown(vids) && !vlan_aware)
      report.error("Invalid vids", "It needs vlan_aware = true. Set that, or remove vids.", ["vids"]);
  },
  plan(change) {
    const { config, planned } = change;
    if (config.vids !== null) return;
    const settled = planned.vlan_aware === true ? (planned.vids ?? UNKNOWN) : UNKNOWN;
    change.planned = { ...planned, vids: planned.vlan_aware === false ? null : settled };
  },
});

export const vlan = defineInterface({
  description:
    "A VLAN interface on a node.\n\nA name such as `eth0.20` gives both the parent and the tag, and one such as `vlan20` the tag.",
  noun: "VLAN interface",
  type: "vlan",
  importExample: "pve:vmbr0.20",
  attributes: {
    interface: text("The parent interface.", { computed: true, api: "vlan-raw-device", refersTo: ["{interface}"] }),
    vlan: integer("The tag.", { computed: true, api: "vlan-id", min: 1, max: 4094 }),
  },
  kept: ["interface", "vlan"],
  validate(config, report) {
    if (typeof config.name !== "string") return;
    const [, parent, tag = /^vlan(\d+)$/.exec(config.name)?.[1]] = /^(.+)\.(\d+)$/.exec(config.name) ?? [];
    for (const [name, implied] of Object.entries({ interface: parent, vlan: tag })) {
      const given = config[name] ?? null;
      if (!implied || given === null || !isKnown(given) || String(given) === implied) continue;
      report.error(
        `Invalid ${name}`,
        `The name ${config.name} makes it ${implied}. Remove ${name}, or change the name.`,
        [name],
      );
    }
  },
  plan({ prior, config }, report) {
    if (prior || typeof config.name !== "string" || /\.\d+$/.test(config.name)) return;
    const needed = /^vlan\d+$/.test(config.name) ? ["interface"] : ["interface", "vlan"];
    for (const name of needed.filter((each) => config[each] === null))
      report.error(
        `Missing ${name}`,
        `The name ${config.name} does not give it. Set ${name}, or use a name like "eth0.20".`,
        [name],
      );
  },
});

const DEFAULT_MODE = "balance-rr";

/** In any other mode the server drops these settings. */
const MODES_OF = { bond_primary: ["active-backup"], bond_xmit_hash_policy: ["balance-xor", "802.3ad"] };

export const bond = defineInterface({
  description: "A Linux bond on a node, which joins several network cards into one link.",
  noun: "bond",
  type: "bond",
  importExample: "pve:bond0",
  attributes: {
    slaves: textList("The cards that it joins, in any order.", {
      required: true,
      codec: namesCodec,
      refersTo: ["{interface}"],
    }),
    bond_mode: text("How it spreads traffic. A new bond's default is `balance-rr`; if dropped, it stays.", {
      computed: true,
      oneOf: [DEFAULT_MODE, "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb", "balance-alb"],
    }),
    bond_primary: text("The preferred card, in the mode `active-backup`.", { api: "bond-primary" }),
    bond_xmit_hash_policy: text("Which headers choose the card, in the modes `balance-xor` and `802.3ad`.", {
      oneOf: ["layer2", "layer2+3", "layer3+4"],
    }),
  },
  kept: ["bond_mode"],
  // The server tells a bond by a name like bond0.
  reshape: (row) => (row.type === "unknown" && row.slaves !== undefined ? { ...row, type: "bond" } : row),
  plan({ prior, config }, report) {
    const mode = config.bond_mode ?? prior?.bond_mode ?? DEFAULT_MODE;
    for (const [name, modes] of Object.entries(MODES_OF)) {
      if (typeof mode !== "string" || typeof config[name] !== "string" || modes.includes(mode)) continue;
      report.error(
        `Invalid ${name}`,
        `The mode is ${mode}. Set bond_mode to ${modes.join(" or ")}, or remove ${name}.`,
        [name],
      );
    }
  },
});
