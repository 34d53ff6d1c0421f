// A provider that uses every feature of the protocol and has no server: each object is a JSON file in FIXTURE_STORE.
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { blocks, decimal, field, flag, integer, object, text, textSet, types } from "../../src/schema/attributes.ts";
import { Problem } from "../../src/schema/diagnostics.ts";
import type { ProviderType, ResourceType } from "../../src/schema/resource.ts";
import type { Values } from "../../src/schema/values.ts";

const fileOf = (store: string, values: Values) => join(store, `${values.name}.json`);

const stored: Omit<ResourceType<string>, "description" | "attributes"> = {
  async create({ wanted }, op) {
    writeFileSync(fileOf(op.provider, wanted), JSON.stringify(wanted));
    op.private.values = { born: wanted.name ?? null };
    op.progress(`Made ${wanted.name} with ${wanted.password}`);
    const computed = { id: `id-${wanted.name}`, revision: 1 };
    op.record(computed);
    if (wanted.mishap === "bug") throw new TypeError("x is not a function");
    if (wanted.mishap === "hang") await setTimeout(60_000, undefined, { signal: op.signal });
    return computed;
  },
  async read(prior, op) {
    const file = fileOf(op.provider, prior);
    if (!existsSync(file)) return null;
    const { id: _, revision: __, ...held } = JSON.parse(readFileSync(file, "utf8"));
    return { ...held, id: `id-${prior.name}`, born: op.private.values.born ?? "elsewhere" };
  },
  async update({ wanted, prior }, op) {
    writeFileSync(fileOf(op.provider, wanted), JSON.stringify(wanted));
    return { revision: Number(prior.revision) + 1 };
  },
  async delete(prior, op) {
    rmSync(fileOf(op.provider, prior));
    op.warn(`Deleted what was born as ${op.private.values.born}`);
  },
  import: (name) => ({ name }),
};

const common = {
  id: text("ID.", { output: true }),
  name: text("Name.", { required: true, replace: true }),
  born: text("What the private data says.", { output: true }),
};

const modern: ResourceType<string> = {
  ...stored,
  description: "A resource with nested attributes.",
  version: 1,
  identity: ["name"],
  attributes: {
    ...common,
    revision: integer("Counts updates.", { output: true, volatile: true }),
    mode: text("Has a default.", { default: "plain" }),
    big: integer("Any whole number."),
    ratio: decimal("Any number."),
    tags: textSet("A set."),
    password: text("Never stored.", { writeOnly: true }),
    mishap: text("How creation fails."),
    cpu: object("One object.", { cores: integer("Cores.", { default: 1 }), numa: flag("NUMA.") }),
    disks: field(
      types.map(types.object({ size: integer("Size.", { min: 1 }), pool: text("Pool.", { replace: true }) })),
      "A map of objects.",
    ),
  },
  planDelete: (prior, op) => op.warn(`${prior.name} will go`),
  move: (source) => (source.type === "proxmox_legacy" ? { name: source.state.name ?? null } : undefined),
};

const legacy: ResourceType<string> = {
  ...stored,
  description: "A resource in the manner of the peers' SDK.",
  legacy: true,
  deprecated: "Use proxmox_modern.",
  attributes: {
    ...common,
    count_of: integer("Has a default.", { default: 3 }),
    disk: blocks("Blocks.", { size: integer("Size.", { default: 8, min: 1 }) }, { maxItems: 2 }),
    card: field(types.list(types.object({ bridge: text("Bridge.") })), "Either syntax.", { syntax: "plain" }),
  },
};

export const fixture: ProviderType<string> = {
  description: "Keeps objects in files.",
  version: "0.0.0",
  attributes: { store: text("The folder."), flavour: text("Has a default.", { default: "mild" }) },
  configure: (config, host) => String(config.store ?? host.env.FIXTURE_STORE),
  resources: { proxmox_modern: async () => modern, proxmox_legacy: async () => legacy },
  actions: {
    proxmox_wait: async () => ({
      description: "Waits until it is cancelled.",
      attributes: {},
      async invoke(_, op) {
        op.progress("Waiting for ever");
        await setTimeout(60_000, undefined, { signal: op.signal }).catch(() => op.signal.throwIfAborted());
      },
    }),
  },
  listResources: {},
  ephemeralResources: {},
  dataSources: {
    proxmox_modern: async () => ({
      description: "Reads an object.",
      attributes: { name: common.name, mode: text("Mode.", { output: true }) },
      async read(config, op) {
        if (!existsSync(fileOf(op.provider, config))) throw new Problem("No such object", "Create it.", ["name"]);
        return JSON.parse(readFileSync(fileOf(op.provider, config), "utf8"));
      },
    }),
  },
};
