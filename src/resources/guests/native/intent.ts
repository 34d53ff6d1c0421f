import { sameOptions } from "../../../guest/diff/settings.ts";
import { collectWishes, type WishDraft } from "../../../guest/fields.ts";
import type { Desired, Intent, Policy, Power, RestartPolicy, SourceSpec, Wait } from "../../../guest/intent.ts";
import { DEFAULT_GRACE, type Grace } from "../../../guest/ops/power.ts";
import type { Setting, Wishes } from "../../../guest/wishes.ts";
import { type GuestKind, parseOptions } from "../../../pve/formats/guest-config.ts";
import type { Attributes } from "../../../schema/attributes.ts";
import { splitList } from "../../../schema/codecs.ts";
import { parseDuration } from "../../../schema/duration.ts";
import { known, plannedFrom, surely } from "../../../schema/planned.ts";
import {
  entriesIfKnown,
  flagIfKnown,
  isKnown,
  isUnknown,
  numberIfKnown,
  textIfKnown,
  textsIfKnown,
  UNKNOWN,
  type Unknown,
  type Value,
  type Values,
  valueAt,
} from "../../../schema/values.ts";
import type { IntentContext } from "../dialect.ts";
import { restoreOf } from "./restore.ts";

function duration(values: Value, ...path: string[]): number | undefined {
  const written = textIfKnown(values, ...path);
  return written === undefined ? undefined : (parseDuration(written) ?? 0);
}

/** A raw value, which the server may store with its sub-options in another order. */
export function extraSetting(kind: GuestKind, key: string, value: Value): Setting {
  const text = typeof value === "string" ? value.trim() || null : isUnknown(value) ? UNKNOWN : null;
  const same = (a: string, b: string): boolean => sameOptions(parseOptions(kind, key, a), parseOptions(kind, key, b));
  return { value: text, same, path: ["extra_config", key] };
}

function wishesOf(kind: GuestKind, attributes: Attributes, values: Values): Wishes {
  const keys: WishDraft = {};
  collectWishes(attributes, values, keys);
  for (const [key, value] of entriesIfKnown(values, "extra_config")) keys[key] = extraSetting(kind, key, value);
  return keys;
}

export function cloneTags(clone: Value): string[] | undefined {
  const tags = textsIfKnown(clone, "tags")?.flatMap((tag) => splitList(tag.toLowerCase()));
  return tags && [...new Set(tags)].sort();
}

function cloneOf(values: Values): SourceSpec | Unknown | undefined {
  const clone = valueAt(values, "clone");
  if (clone === null) return undefined;
  if (!isKnown(clone)) return UNKNOWN;
  const [name, storage, snapshot] = ["name", "storage", "snapshot"].map((each) => textIfKnown(clone, each)?.trim());
  return {
    type: "clone",
    vmId: numberIfKnown(clone, "vm_id"),
    name,
    tags: cloneTags(clone),
    linked: flagIfKnown(clone, "linked") ?? false,
    storage,
    snapshot,
    path: ["clone"],
  };
}

function nodesOf(values: Values): Desired["nodes"] {
  if (!isKnown(values.node) || !isKnown(values.allowed_nodes)) return UNKNOWN;
  const node = textIfKnown(values, "node");
  return (node === undefined ? textsIfKnown(values, "allowed_nodes") : [node])?.map((each) => each.trim());
}

function powerOf(values: Values, { prior, data }: IntentContext): Desired["power"] {
  const ours = (prior === null || data.created) && values.template !== true;
  // Whatever `template` turns out to be, a guest that is no template keeps to this.
  return plannedFrom(
    [values.power],
    () => (textIfKnown(values, "power") as Power | undefined) ?? (ours ? "running" : "unmanaged"),
  );
}

function restartOf(values: Values, power: Desired["power"]): Policy["restart"] {
  const written = textIfKnown(values, "restart") as RestartPolicy | undefined;
  if (written) return known(written);
  return plannedFrom([values.restart, values.power], () => (surely(power, "unmanaged") ? "never" : "if_needed"));
}

function waitOf(kind: GuestKind, values: Values): Wait {
  if (valueAt(values, "wait_for") === null) {
    return { families: "expected", milliseconds: kind === "qemu" ? 90_000 : 30_000, required: false };
  }
  const families = (["ipv4", "ipv6"] as const).filter((family) => flagIfKnown(values, "wait_for", family));
  const cards = textsIfKnown(values, "wait_for", "networks");
  return {
    families: families.length === 0 && cards?.length ? ["any"] : families,
    cards: cards?.length ? cards : undefined,
    cloudInit: flagIfKnown(values, "wait_for", "cloud_init"),
    command: textsIfKnown(values, "wait_for", "command"),
    milliseconds: duration(values, "wait_for", "timeout") ?? 5 * 60_000,
    required: true,
    path: ["wait_for"],
  };
}

function graceOf(values: Values): Grace {
  const milliseconds = duration(values, "shutdown_timeout");
  const grace = milliseconds ? { seconds: Math.ceil(milliseconds / 1000), force: true } : DEFAULT_GRACE;
  return { ...grace, path: ["shutdown_timeout"] };
}

/** The part of an intent that VMs and containers spell alike. */
export function commonIntent(kind: GuestKind, attributes: Attributes, values: Values, context: IntentContext): Intent {
  const power = powerOf(values, context);
  const pool = isUnknown(values.pool) ? UNKNOWN : textIfKnown(values, "pool")?.trim();
  const sweeps = values.unlisted_devices !== null && values.unlisted_devices !== "keep";
  return {
    kind,
    desired: {
      keys: wishesOf(kind, attributes, values),
      unlisted: sweeps ? (textsIfKnown(values, "removed_devices") ?? "all") : undefined,
      nodes: nodesOf(values),
      parts: { pool: pool === undefined ? undefined : { value: pool || null, path: ["pool"] } },
      power,
      template: plannedFrom([values.template], () => flagIfKnown(values, "template")),
      paths: {
        nodes: [values.node === null ? "allowed_nodes" : "node"],
        template: ["template"],
        unlisted: ["unlisted_devices"],
      },
    },
    creation: {
      source: cloneOf(values) ?? restoreOf(values) ?? { type: "blank", wizard: kind === "qemu" },
      vmId: numberIfKnown(values, "vm_id"),
      vmIdPath: ["vm_id"],
      start: flagIfKnown(values, "start_on_create") ?? surely(power, "running"),
    },
    policy: {
      restart: restartOf(values, power),
      restartPath: ["restart"],
      wait: waitOf(kind, values),
      rollBack: values.rollback_on_failure === true,
      onDiskRemoval: plannedFrom([values.on_disk_removal], () =>
        values.on_disk_removal === "delete" ? "delete" : "detach",
      ),
      assumedBridges: isKnown(values.assume_bridges)
        ? (textsIfKnown(values, "assume_bridges") ?? []).map((bridge) => bridge.trim())
        : undefined,
      timeoutMilliseconds: duration(values, "timeout") ?? 30 * 60_000,
      shutdown: graceOf(values),
    },
  };
}
