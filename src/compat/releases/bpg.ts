import { apiOf } from "../../objects/connection.ts";
import { blocks, field, flag, integer, type Type, text, types } from "../../schema/attributes.ts";
import { isZero } from "../../schema/meaning.ts";
import { isList, isValues, mapValues, type Value, valueAt } from "../../schema/values.ts";
import { converted, withDefault } from "./differences.ts";
import type { Era, LostOutputs } from "./era.ts";
import type { Difference } from "./view.ts";

const long = (name: string): string => `proxmox_virtual_environment_${name}`;

const NESTED = ["endpoint", "insecure", "otp", "username", "password", "api_token", "ssh"];

const nestedLogin: Difference = {
  declare(present) {
    const nested = Object.fromEntries(Object.entries(present).filter(([name]) => NESTED.includes(name)));
    return { virtual_environment: blocks("The same arguments, in a block.", nested, { maxItems: 1 }) };
  },
  toPresent({ virtual_environment }) {
    const block = valueAt(virtual_environment, 0);
    return Object.fromEntries(Object.entries(isValues(block) ? block : {}).filter(([, value]) => !isZero(value)));
  },
};

const waitEnabled = converted(
  "enabled",
  flag("False skips the wait for an address."),
  { toPresent: (enabled) => !enabled, toOld: (disabled) => !disabled },
  "disabled",
);

const same = (value: Value): Value => value;
const hotplugged = converted(
  "hotplugged",
  integer("How many are plugged in."),
  { toPresent: same, toOld: same },
  "vcpus",
);

/** Each list, with the field of a storage that it holds. */
const COLUMNS: Readonly<Record<string, readonly [string, Type]>> = {
  datastore_ids: ["id", types.string],
  types: ["type", types.string],
  content_types: ["content_types", types.list(types.string)],
  active: ["active", types.boolean],
  enabled: ["enabled", types.boolean],
  shared: ["shared", types.boolean],
  space_available: ["space_available", types.integer],
  space_total: ["space_total", types.integer],
  space_used: ["space_used", types.integer],
};

const sorted = (value: Value): Value => (isList(value) ? value.toSorted() : value);

const storageColumns: LostOutputs = {
  dataSource: long("datastores"),
  outputs: {
    id: text("The node's name, with `_datastores`.", { computed: true }),
    ...mapValues(COLUMNS, ([name, type]) => field(types.list(type), `Each storage's \`${name}\`.`, { output: true })),
  },
  derive: ({ datastores, node_name }) => ({
    id: `${node_name}_datastores`,
    ...mapValues(COLUMNS, ([name]) =>
      (isList(datastores) ? datastores : []).map((each) => sorted(valueAt(each, name))),
    ),
  }),
};

const keyboard: LostOutputs = {
  dataSource: long("version"),
  outputs: { keyboard_layout: text("The cluster's keyboard layout, if the server names it.", { output: true }) },
  derive: async (_, op) => ({
    keyboard_layout: (await apiOf(op).shared<{ keyboard?: string }>("/version")).keyboard ?? "",
  }),
};

export const bpgEras: readonly Era[] = [
  { provider: true, before: "0.22.0", ...nestedLogin },
  { before: "0.26.0", ...keyboard },
  { resource: long("vm2"), before: "0.104.0", within: ["cpu"], ...hotplugged },
  { before: "0.75.0", ...storageColumns },
  { resource: long("container"), before: "0.58.0", within: ["mount_point"], ...withDefault("backup", true) },
  {
    resource: long("vm"),
    from: "0.17.1",
    before: "0.18.1",
    within: ["network_device"],
    ...withDefault("firewall", true),
  },
  { resource: long("vm"), from: "0.108.0", before: "0.109.0", within: ["agent", "wait_for_ip"], ...waitEnabled },
];
