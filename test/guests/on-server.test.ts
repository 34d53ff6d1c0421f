// Holds the native guests to the typed-out table. Of the schema it reads the attributes' paths and nothing else.
import { beforeAll, describe, expect, it } from "vitest";
import { provider } from "../../src/provider/provider.ts";
import { type Attributes, nestedAttributes } from "../../src/schema/attributes.ts";
import { driver } from "../support/driver.ts";
import { ARCHIVE, asRoot, onServer } from "../support/guests.ts";
import { containerSamples, vmSamples } from "./field-samples.ts";
import { containerRows, NO_SETTING, vmRows } from "./on-server-table.ts";

function inputPaths(attributes: Attributes, prefix = ""): string[] {
  return Object.entries(attributes).flatMap(([name, { type, output }]) => {
    // `absent` is Pulumi's way to write a null device.
    if (output || name === "absent") return [];
    const nested = nestedAttributes(type);
    return nested ? inputPaths(nested, `${prefix}${name}.`) : [prefix + name];
  });
}

const withoutSlot = (path: string) => path.replace(/\.[a-z]+\d+\./, ".");

function withValue(config, [step, ...rest]: string[], value: unknown) {
  return { ...config, [step]: rest.length > 0 ? withValue(config?.[step], rest, value) : value };
}

describe.each([
  { type: "proxmox_vm", rows: vmRows, samples: vmSamples, source: {} },
  { type: "proxmox_container", rows: containerRows, samples: containerSamples, source: { image: ARCHIVE } },
])("$type on the server", ({ type, rows, samples, source }) => {
  let cluster: Awaited<ReturnType<typeof driver>>;
  beforeAll(async () => {
    cluster = await driver({ timeScale: 0.0001 });
    Object.assign(cluster.env, asRoot(cluster.sim));
    cluster.warm = true;
    const volume = { vmid: 999, filename: "vm-999-disk-0.raw", size: "1G" };
    await cluster.sim.call("POST", "/nodes/pve/storage/shared1/content", volume);
  });

  it("has a row for every field", async () => {
    const listed = new Set(rows.map(([path]) => withoutSlot(path)));
    const isExempt = (path: string) => NO_SETTING.some((name) => path === name || path.startsWith(`${name}.`));
    const { attributes } = await provider.resources[type]();
    const missing = inputPaths(attributes).filter((path) => !listed.has(path) && !isExempt(path));
    expect(missing, "Add these fields to on-server-table.ts").toEqual([]);
  });

  it.each(rows)("%s = %j is in %s", async (path, value, key, text) => {
    const steps = path.split(".");
    const beside = samples.beside[withoutSlot(path)] ?? samples.beside[steps[0]];
    const config = withValue({ node: "pve", power: "stopped", ...source, ...beside }, steps, value);
    const guest = await cluster.create(type, config);
    const server = onServer(cluster.sim, guest.state.vm_id);
    const held = String((await server.config())[key]);
    if (typeof text === "string") expect([held, ...held.split(",")]).toContain(text);
    else expect(held).toMatch(text);
    await guest.expectEmptyPlan();
    await server.set({ protection: 0 });
    await server.call("DELETE", "");
  });
});
