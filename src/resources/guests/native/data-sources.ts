import { glanceAtNics } from "../../../guest/addresses.ts";
import { type Listed, listGuests } from "../../../guest/cluster/inventory.ts";
import { observe } from "../../../guest/cluster/observe.ts";
import { deviceOf } from "../../../guest/fields.ts";
import { isTemplate, noun } from "../../../guest/guest.ts";
import { apiOf, type DataSource } from "../../../objects/connection.ts";
import type { GuestKind } from "../../../pve/formats/guest-config.ts";
import {
  type Attribute,
  type Attributes,
  field,
  flag,
  integer,
  nestedAttributes,
  type Type,
  text,
  textList,
  textSet,
  types,
} from "../../../schema/attributes.ts";
import { Problem } from "../../../schema/diagnostics.ts";
import { flagAt, type KnownValues, numberAt, textAt, textsAt } from "../../../schema/values.ts";
import { jobOf } from "../context.ts";
import type { GuestDialect } from "../dialect.ts";
import { common, outputs } from "./attributes.ts";
import { readOutputs } from "./read.ts";

const FILTERS = {
  name: "Its name, in any letter case.",
  node: "The node that it is on.",
  pool: "The pool that it belongs to.",
  template: "Whether it is a template.",
  tags: "Tags that it must all have.",
};

function filters(computed: boolean): Attributes {
  return {
    name: text(FILTERS.name, { computed }),
    node: text(FILTERS.node, { computed }),
    pool: text(FILTERS.pool, { computed }),
    template: flag(FILTERS.template, { computed }),
    tags: textSet(FILTERS.tags, { computed }),
  };
}

function matches(config: KnownValues): (guest: Listed) => boolean {
  const fold = (value: string | undefined): string | undefined => value?.trim().toLowerCase();
  const wants = (name: string, actual: string | undefined): boolean =>
    config[name] === null || fold(textAt(config, name)) === fold(actual);
  return (guest) =>
    wants("name", guest.name) &&
    wants("node", guest.node) &&
    wants("pool", guest.pool) &&
    (flagAt(config, "template") ?? guest.template) === guest.template &&
    (textsAt(config, "tags") ?? []).every((tag) => guest.tags.map(fold).includes(fold(tag)));
}

/** The attributes that reach the server, as outputs. */
function readOnly(attributes: Attributes): Attributes {
  const strip = (type: Type): Type => {
    if (type.kind === "object") return types.object(readOnly(type.attributes));
    return "element" in type ? { ...type, element: strip(type.element) } : type;
  };
  const bound = (attribute: Attribute): boolean =>
    !!(attribute.api || attribute.option || deviceOf(attribute)) ||
    Object.values(nestedAttributes(attribute.type) ?? {}).some(bound);
  const shown = Object.entries(attributes).filter(([, attribute]) => bound(attribute) && attribute.option !== "image");
  return Object.fromEntries(
    shown.map(([name, { type, description }]) => [name, { type: strip(type), description, output: true }]),
  );
}

export function guestDataSource({ kind, attributes, describe }: GuestDialect): DataSource {
  const { removed_devices, ...shown } = outputs;
  return {
    description: `Finds one ${noun(kind)} or template anywhere in the cluster, and reads its settings. Those at the server's default are null.`,
    attributes: {
      ...readOnly(attributes),
      ...shown,
      ...filters(true),
      vm_id: integer("Its VMID.", { computed: true }),
      node_name: common.node_name,
    },
    validate: (config, report) => {
      if ([...Object.keys(FILTERS), "vm_id"].some((name) => config[name] !== null)) return;
      report.error(
        `Nothing says which ${noun(kind)} to read`,
        "Give vm_id, or any of name, tags, node, pool and template.",
      );
    },
    read: async (config, op) => {
      const job = jobOf(op, op.provider);
      const vmId = numberAt(config, "vm_id");
      const filtered = Object.keys(FILTERS).some((name) => config[name] !== null);
      const listed = filtered ? (await listGuests(job.api, kind)).filter(matches(config)) : [{ vmId: vmId ?? 0 }];
      const found = listed.filter((each) => each.vmId === (vmId ?? each.vmId));
      if (found.length > 1) {
        throw new Problem(
          `${found.length} ${noun(kind)}s match`,
          `Their VMIDs are ${found.map((each) => each.vmId).join(", ")}. Narrow the search.`,
        );
      }
      const guest = found[0] && (await observe(job.api, { kind, vmId: found[0].vmId }, "refresh"));
      if (!guest)
        throw new Problem(
          `No ${noun(kind)} matches`,
          `None that ${job.api.user} may see (VM.Audit) fits all the arguments.`,
        );
      const values = describe(guest);
      return {
        ...values,
        ...readOutputs({ guest, nics: await glanceAtNics(job, guest) }, {}, {}),
        template: isTemplate(guest),
        tags: values.tags ?? [],
      };
    },
  };
}

export function guestsDataSource(kind: GuestKind, listName: string): DataSource {
  const row = types.object({
    vm_id: integer("Its VMID.", { output: true }),
    name: text("Its name.", { output: true }),
    node: text("The node that it is on.", { output: true }),
    pool: text("Its pool.", { output: true }),
    status: text("`running`, `stopped`, or `unknown` if its node does not answer.", { output: true }),
    tags: textList("Its tags.", { output: true }),
    template: flag("Whether it is a template.", { output: true }),
  });
  return {
    description: `Lists the cluster's ${noun(kind)}s and their templates, with one request a node.`,
    attributes: {
      ...filters(false),
      [listName]: field(types.list(row), "Those that match, by VMID.", { output: true }),
    },
    read: async (config, op) => {
      const found = (await listGuests(apiOf(op), kind)).filter(matches(config));
      return {
        [listName]: found.map(({ vmId, name = null, pool = null, ...rest }) => ({ vm_id: vmId, name, pool, ...rest })),
      };
    },
  };
}
