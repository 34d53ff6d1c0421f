import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { bridgePackage, droverPackage } from "../../src/compat/pulumi/packages.ts";
import { type Entry, modelOf } from "../../src/engines/pulumi/model.ts";
import { tableOf } from "../../src/engines/pulumi/sdk/generate.ts";
import type { Shape } from "../../src/engines/pulumi/shape.ts";
import { catalog } from "../../src/provider/catalog.ts";
import { provider } from "../../src/provider/provider.ts";
import { camelCase } from "../../src/schema/pulumi.ts";
import { ROOT } from "../support/programs.ts";

interface Published {
  type: string;
  renamed?: Record<string, string>;
  single?: string[];
}

const FILE = join(ROOT, "../shared/peers/schemas/pulumi-names.json");
/** Lists of Drover's own in bpg's types, of which the bridge says nothing. */
const ADDED: Record<string, readonly string[]> = {
  proxmox_backup_job: ["exclude"],
  proxmox_backup_jobs: ["jobs.exclude", "jobs.exclude_path"],
};
const bridges = {
  "v7.13.0": await modelOf(provider, bridgePackage(catalog, "7.13.0")),
  "v8.3.0": await modelOf(provider, bridgePackage(catalog, "8.3.0")),
};
const bridged = Object.values(bridges).flatMap(({ resources }) => resources);
const own = await modelOf(provider, droverPackage(catalog));

function flatten(shape: Shape, prefix = ""): [string, Shape["properties"][number]][] {
  return shape.properties.flatMap((each) => [
    [prefix + each.key, each] as [string, typeof each],
    ...(each.nested ? flatten(each.nested, `${prefix}${each.key}.`) : []),
  ]);
}

/** The names that are not plain camelCase, and the lists that become one object, in the published file's form. */
function peculiarities({ shape }: Entry, added: readonly string[] = []) {
  const all = flatten(shape).filter(([path]) => !added.includes(path));
  const renamed = all.filter(([, { key, name }]) => name !== camelCase(key)).map(([path, { name }]) => [path, name]);
  return {
    renamed: Object.fromEntries(renamed),
    single: all.flatMap(([path, { single }]) => (single ? path : [])).sort(),
  };
}

/** What is published, less the attributes that bpg has dropped since. */
function expected({ shape }: Entry, { renamed = {}, single = [] }: Published) {
  const paths = new Set(flatten(shape).map(([path]) => path));
  return {
    renamed: Object.fromEntries(Object.entries(renamed).filter(([path]) => paths.has(path))),
    single: single.filter((path) => paths.has(path)).sort(),
  };
}

describe.skipIf(!existsSync(FILE)).each(Object.entries(bridges))(
  "the names that the bridge published in %s",
  (version, bridge) => {
    const published = existsSync(FILE) ? JSON.parse(readFileSync(FILE, "utf8")) : {};
    const served = (["resources", "functions"] as const).flatMap((kind) =>
      Object.entries<Published>(published[version]?.[kind] ?? {}).map(([token, names]) => ({
        kind,
        token,
        names,
        type: names.type.replace(/^proxmox_vm$/, "proxmox_virtual_environment_vm2"),
      })),
    );

    test("are served under the bridge's tokens, with its property names", () => {
      expect(served.length).toBeGreaterThan(0);
      for (const { kind, token, names, type } of served) {
        const entry = bridge[kind].find(({ member }) => member.token === token);
        expect.soft(entry?.member.twins, token).toContain(type);
        if (!entry) continue;
        const [ours, theirs] = [peculiarities(entry, ADDED[type]), expected(entry, names)];
        // Version 7 wraps an older bpg, and so is silent on the attributes added since.
        if (version.startsWith("v8")) expect.soft(ours, token).toEqual(theirs);
        else
          expect
            .soft(ours, token)
            .toMatchObject({ renamed: theirs.renamed, single: expect.arrayContaining(theirs.single) });
      }
    });

    test("are exported by our SDK, with the bridge's token as an alias", () => {
      const table = tableOf(own);
      for (const { kind, token, names } of served) {
        const [, module = "", name] = token.split(":");
        const path = [...module.toLowerCase().split("/").slice(0, -1), name].join(".").replace(/^index\./, "");
        const row = table[kind].find(({ paths }) => paths.includes(path));
        expect.soft(row, path).toBeDefined();
        if (!row || !("aliases" in row)) continue;
        expect.soft(row.aliases, path).toContain(token);
        if (names.renamed?.id && path !== "Vm") expect.soft(row.properties, path).toContain(names.renamed.id);
      }
    });

    test("hold for the provider's arguments", () => {
      const names = published[version].provider["pulumi:providers:proxmoxve"];
      expect(peculiarities(bridge.provider)).toMatchObject(expected(bridge.provider, names));
    });
  },
);

test("the stand-in has every token and property that the published SDK sends", async () => {
  const { resources, functions } = await modelOf(provider, bridgePackage(catalog, "8.6.0"));
  const folder = join(ROOT, "node_modules/@muhlba91/pulumi-proxmoxve");
  const sent = readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".js") && !file.includes("node_modules"))
    .map((file) => readFileSync(join(folder, file), "utf8"))
    .flatMap((code) => {
      const token = /(?:__pulumiType = '|invoke\(")(proxmoxve:[^'"]+)/.exec(code)?.[1];
      const names = [...code.matchAll(/(?:resourceInputs\[| )"(\w+)"(?:\] = |: args\.)/g)].map(
        ([, name]) => name as string,
      );
      return token ? [{ token, names }] : [];
    });
  expect(sent.length).toBeGreaterThan(150);
  for (const { token, names } of sent) {
    const shape = [...resources, ...functions].find(({ member }) => member.token === token)?.shape;
    expect.soft(shape && names.filter((name) => !shape.byName.has(name)), token).toEqual([]);
  }
});

test("every type but Telmate's is in our package", () => {
  const absent = (catalog: object, entries: readonly Entry[]) =>
    Object.keys(catalog).filter((type) => !entries.some(({ member }) => member.type === type));
  expect([...absent(provider.resources, own.resources), ...absent(provider.dataSources, own.functions)].sort()).toEqual(
    ["cloud_init_disk", "ha_groups", "lxc", "lxc_disk", "lxc_guest", "pool", "storage_iso", "vm_qemu"].map(
      (name) => `proxmox_${name}`,
    ),
  );
});

test("a type that is added later gets its names with no further code", () => {
  const catalogs = {
    version: "1.0.0",
    resources: [{ name: "proxmox_flux_capacitor", shape: "native" }],
    dataSources: [{ name: "proxmox_flux_levels", shape: "native" }],
  };
  const { resources, functions } = droverPackage(catalogs);
  expect([...resources, ...functions].map(({ token }) => token)).toEqual([
    "drover:index:FluxCapacitor",
    "drover:index:getFluxLevels",
  ]);
});

test("no two members are exported under one name, and no two properties share one", () => {
  const { resources, functions } = tableOf(own);
  const paths = [...resources, ...functions].flatMap((row) => row.paths);
  expect(paths.filter((path, index) => paths.indexOf(path) !== index)).toEqual([]);
  for (const { member, shape, objects } of [...own.resources, ...own.functions, ...bridged]) {
    for (const { properties } of [shape, ...objects.keys()]) {
      const names = properties.flatMap(({ name, synonyms }) => [name, ...synonyms]);
      expect(new Set(names).size, member.token).toBe(names.length);
    }
  }
});

test("no resource has an input that Pulumi reserves", () => {
  for (const { member, shape } of [...own.resources, ...bridged]) {
    expect([shape.byName.get("id")?.input ?? false, shape.byName.has("urn")], member.token).toEqual([false, false]);
  }
});
