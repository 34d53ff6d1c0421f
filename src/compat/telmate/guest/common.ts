import { flag, text, textSet } from "../../../guest/declare.ts";
import type { Guest } from "../../../guest/guest.ts";
import { legacyId } from "../../../objects/fields.ts";
import { bySlot, parseOptions } from "../../../pve/formats/guest-config.ts";
import { keyPrefix } from "../../../pve/formats/keys.ts";
import { tagsFault } from "../../../resources/guests/checks.ts";
import { descriptionCodec } from "../../../resources/guests/codecs.ts";
import { timeouts } from "../timeouts.ts";
import { optionsCodec, tagTextCodec } from "./codecs.ts";
import { block, choice, count, type Field, type Fields, toggle, word } from "./declare.ts";

/** The guest's keys of one family, in slot order. */
export function slotsOf(guest: Guest, ...families: string[]): string[] {
  return Object.keys(guest.config)
    .filter((key) => /\d$/.test(key) && families.includes(keyPrefix(key)))
    .sort(bySlot);
}

export function numberOf(slot: string): number {
  return Number(slot.slice(keyPrefix(slot).length));
}

export const vmId: Field = count("Its VMID. By default, a free one.", {
  computed: true,
  replace: true,
  min: -1,
  max: 999_999_999,
});

export const common: Fields = {
  id: { ...legacyId, api: undefined },
  target_node: word("The node that it must be on. Changing it migrates the guest."),
  pool: word("The pool that it is in.", { api: "pool" }),
  timeouts: { ...timeouts, remembered: true },
};

export const currentNode: Field = text("The node that it is on.", { output: true });
export const targetNodes: Field = textSet("The nodes that it may be on. It is not moved while it is on one of them.");

export const description: Field = word("Its notes.", {
  api: "description",
  codec: descriptionCodec,
  default: "Managed by Terraform.",
});

export const tagText: Field = word("Its tags, with commas or semicolons between them.", {
  api: "tags",
  codec: tagTextCodec,
  check: (tags) => tagsFault([tags]),
});

export const protection: Field = toggle("Forbids destroying it and its disks.", { api: "protection", default: false });
export const startAtBoot: Field = toggle("Starts it when its node boots.", { api: "onboot" });

export const availability: Fields = {
  hastate: choice("What the HA manager is to do with it.", ["started", "stopped", "enabled", "disabled", "ignored"], {
    api: "ha",
    option: "state",
    codec: {
      encode: (state) => state.trim().replace("enabled", "started"),
      decode: (state) => state,
      normalize: (state) => state.replace("enabled", "started"),
    },
  }),
  hagroup: word("Its HA group. Proxmox VE 9 has rules in their place.", { api: "ha", option: "group" }),
};

export const rebooting: Fields = {
  automatic_reboot: flag("Restarts it when a change needs that. The plan says so.", { api: false, default: true }),
  automatic_reboot_severity: choice(
    "Without `automatic_reboot`, whether such a change is an `error` at plan, or is left pending with a `warning`.",
    ["error", "warning"],
    { api: false, default: "error" },
  ),
  reboot_required: flag("Whether it has changes that wait for a restart.", { output: true }),
};

const startupOptions = (held: string): Record<string, string> => parseOptions("qemu", "startup", held);

const startupToken = (what: string, option: string): Field =>
  count(`${what}; -1 leaves it to Proxmox.`, {
    token: true,
    default: -1,
    min: -1,
    codec: {
      encode: (value) => (value < 0 ? "" : `${option}=${value}`),
      decode: (held) => Number(startupOptions(held)[option] ?? -1),
    },
  });

export const startupShutdown: Field = block(
  "Its place when the node starts and stops its guests.",
  {
    order: startupToken("Its rank", "order"),
    startup_delay: startupToken("The seconds until the next guest starts", "up"),
    shutdown_timeout: startupToken("The seconds that it may take to shut down", "down"),
  },
  { api: "startup" },
);

export const startupText: Field = word("Its place when the node starts its guests, such as `order=1,up=30`.", {
  api: "startup",
  codec: { ...optionsCodec, normalize: (held) => JSON.stringify(Object.entries(startupOptions(held)).sort()) },
  check: (value) =>
    /^(?:(?:(?:order|up|down)=)?\d+(?:,|$))*$/.test(optionsCodec.encode(value))
      ? undefined
      : `${JSON.stringify(value)} is not a start-up setting, such as "order=1,up=30,down=60".`,
});
