import { readdirSync } from "node:fs";
import { beforeAll, describe, expect, it } from "vitest";
import { provider } from "../../src/provider/provider.ts";
import { tofu } from "../support/engine.ts";
import {
  type Differences,
  defaultDifferences,
  hasPeers,
  matches,
  readPeerFile,
  schemaDifferences,
} from "../support/peer-schema.ts";

type Json = ReturnType<typeof JSON.parse>;

const KINDS = [
  { schemas: "resource_schemas", prefix: "", catalog: provider.resources },
  { schemas: "data_source_schemas", prefix: "data.", catalog: provider.dataSources },
];

/** Drover's own, where bpg has an experimental type of the same name. */
const NATIVE = ["proxmox_vm"];

const only = (printed: Json): Json => Object.values(printed.provider_schemas)[0];

const peers = (hasPeers ? ["bpg", "telmate-3"] : []).map((name) => ({
  name,
  schema: only(readPeerFile(`schemas/${name}.json`)),
  defaults: readPeerFile(`schemas/${name}-defaults.json`),
}));

const types = peers.flatMap((peer) =>
  KINDS.flatMap((kind) =>
    Object.keys(peer.schema[kind.schemas])
      .filter((name) => !NATIVE.includes(name))
      .map((name) => ({ peer, kind, name, title: kind.prefix + name })),
  ),
);

const deliberate: Differences = {};
for (const file of readdirSync(new URL("differences", import.meta.url))) {
  Object.assign(deliberate, (await import(`./differences/${file.replace(/\.ts$/, "")}.ts`)).default);
}

describe.skipIf(!hasPeers)("the schema", () => {
  let ours: Json;

  beforeAll(async () => {
    const work = await tofu.workspace();
    work.write('provider "proxmox" {}');
    ours = only(JSON.parse(await work.command("providers", "schema", "-json")));
  });

  /** Each difference, with the deliberate ones that explain it. */
  async function differencesOf({ peer, kind, name, title }: (typeof types)[number]) {
    const { block } = peer.schema[kind.schemas][name];
    const type = await kind.catalog[name]?.();
    if (!type) return [];
    const defaults = kind.prefix
      ? []
      : defaultDifferences(type.attributes, block, peer.defaults[name] ?? {}, !!type.legacy);
    const short = name.replace("_virtual_environment_", "_");
    const titles = [
      title,
      ...(short in peer.schema[kind.schemas] && !NATIVE.includes(short) ? [kind.prefix + short] : []),
    ];
    return [...schemaDifferences(ours[kind.schemas][name].block, block), ...defaults].map(({ key, detail }) => ({
      line: `${key} (${detail})`,
      excuses: Object.keys(deliberate).filter((pattern) => titles.some((each) => matches(pattern, `${each} ${key}`))),
    }));
  }

  it("has every type of the peers", () => {
    expect(types.filter(({ kind, name }) => !ours[kind.schemas]?.[name]).map(({ title }) => title)).toEqual([]);
  });

  for (const type of types.filter(({ kind, name }) => name in kind.catalog)) {
    it(`holds ${type.title} to ${type.peer.name}'s`, async () => {
      const unexplained = (await differencesOf(type)).filter(({ excuses }) => excuses.length === 0);
      expect(unexplained.map(({ line }) => line)).toEqual([]);
    });
  }

  it.each(peers)("takes every provider argument of $name", ({ schema }) => {
    const differences = schemaDifferences(ours.provider.block, schema.provider.block).map(({ key }) => key);
    expect(differences.filter((key) => /: (missing|type)$/.test(key))).toEqual([]);
  });

  it("lists no deliberate difference that is none", async () => {
    const used = (await Promise.all(types.map(differencesOf))).flat().flatMap(({ excuses }) => excuses);
    expect(Object.keys(deliberate).filter((pattern) => !used.includes(pattern))).toEqual([]);
  });
});
