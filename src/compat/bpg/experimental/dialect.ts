import { collectWishes, readFields, type WishDraft } from "../../../guest/fields.ts";
import { type Guest, isTemplate } from "../../../guest/guest.ts";
import type { Intent } from "../../../guest/intent.ts";
import { ownershipOf } from "../../../guest/private-data.ts";
import type { GuestDialect, IntentContext } from "../../../resources/guests/dialect.ts";
import type { Attributes } from "../../../schema/attributes.ts";
import { parseDuration } from "../../../schema/duration.ts";
import { known } from "../../../schema/planned.ts";
import {
  type KnownValues,
  numberAt,
  numberIfKnown,
  textAt,
  textIfKnown,
  UNKNOWN,
  type Values,
} from "../../../schema/values.ts";
import { defaultsOf } from "../blocks/read.ts";

export interface Experimental
  extends Pick<GuestDialect, "description" | "attributes" | "prepare" | "validate" | "creationInputs"> {
  /** Whether what a state of bpg's names is ours to remove. */
  readonly owns: boolean;
  refine(intent: Intent, values: Values, context: IntentContext): Intent;
  /** What no declaration reads. */
  finish(values: Values, guest: Guest, prior: KnownValues): Values;
}

function baseIntent(attributes: Attributes, values: Values, { config, prior }: IntentContext): Intent {
  const keys: WishDraft = {};
  // Computed tags are the guest's own unless they are written.
  collectWishes(attributes, config ? { ...values, tags: config.tags ?? null } : values, keys);
  const node = textIfKnown(values, "node_name")?.trim();
  const operation = config ? (prior ? "update" : "create") : "delete";
  return {
    kind: "qemu",
    desired: {
      keys,
      // A VM that HA or an operator has moved stays where it is.
      nodes: node === undefined ? UNKNOWN : values.node_name === prior?.node_name ? undefined : [node],
      parts: {},
      power: known("unmanaged"),
      template: known(undefined),
      paths: { nodes: ["node_name"], template: ["template"] },
    },
    creation: { source: { type: "blank" }, vmId: numberIfKnown(values, "id"), vmIdPath: ["id"], start: false },
    policy: {
      restart: known("never"),
      onDiskRemoval: known("detach"),
      destroy: {
        hardStop: values.stop_on_destroy === true,
        purge: values.purge_on_destroy !== false,
        unreferencedDisks: values.delete_unreferenced_disks_on_destroy === true,
      },
      timeoutMilliseconds: parseDuration(textIfKnown(values, "timeouts", operation) ?? "") || 30 * 60_000,
      shutdown: { seconds: 300, force: false },
    },
  };
}

/** The attributes that make a guest what it is. */
export function describeGuest(attributes: Attributes, guest: Guest): Values {
  return {
    ...readFields(attributes, defaultsOf(attributes), { guest, owned: {}, scope: "all" }),
    id: guest.vmId,
    node_name: guest.node,
  };
}

/** bpg's experimental VMs follow the engines' own rules, and manage only what they name. */
export function experimentalDialect({ refine, finish, owns, ...declared }: Experimental): GuestDialect {
  const { attributes } = declared;
  const intent: GuestDialect["intent"] = (values, context) =>
    refine(baseIntent(attributes, values, context), values, context);
  const describe = (guest: Guest): Values => ({
    ...describeGuest(attributes, guest),
    ...("template" in attributes && { template: isTemplate(guest) || null }),
  });
  return {
    ...{ ...declared, intent, describe },
    kind: "qemu",
    foreseen: ["id", "node_name", "template", "started", "clone", "timeouts"],
    importExample: "pve/100",
    id: (state) => `${state.node_name}/${state.id}`,
    coexists: (config) => config.id === null,
    address: (state) => ({ vmId: numberAt(state, "id") ?? 0, node: textAt(state, "node_name") }),
    moved: ({ vmId }) => ({ id: vmId }),
    // bpg's own `proxmox_vm`.
    sharesShape: ({ type, version }) => type === "proxmox_vm" && version === 0,
    filledByRead: "node_name",
    // Nothing but the tags is computed, and only the configuration changes those.
    outputs: {},
    inherit: (prior, data) =>
      data.imported || !owns ? {} : ownershipOf(intent({ ...prior, tags: null }, { prior, data }).desired),
    wantsAddresses: () => false,
    read: ({ guest }, prior, { owned = {} }) =>
      finish({ ...readFields(attributes, prior, { guest, owned, scope: "tracked" }), id: guest.vmId }, guest, prior),
  };
}
