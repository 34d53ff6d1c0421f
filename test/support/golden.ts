// What `examples/golden` must do under either engine.
import { expect } from "vitest";
import { readText } from "../../scripts/docs/catalog.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { allGuests, onServer, writes } from "./guests.ts";

export const golden = (name: string) => readText(`examples/golden/${name}`);

/** `apply` is given the text of golden.yaml. */
export async function expectRollOut(sim: Simulator, apply: (yaml: string) => Promise<unknown>) {
  sim.faults.behave("*", { agent: "absent", commands: { "systemctl is-active nginx": {} } });
  const fleet = async () => {
    await sim.settle();
    const guests = await allGuests(sim);
    const clones = guests.filter(({ template }) => !template).map(({ vmid }) => vmid);
    const read = (file: string) =>
      Promise.all(
        clones.map(async (vmid) => (await onServer(sim, vmid).call("GET", "/agent/file-read", { file })).content),
      );
    const templates = guests.filter(({ template }) => template).map(({ vmid }) => vmid);
    return { templates, clones, pages: await read("/var/www/html/index.html"), ids: await read("/etc/machine-id") };
  };
  await apply(golden("golden.yaml"));
  const before = await fleet();
  expect([before.pages, new Set(before.ids).size]).toEqual([Array(3).fill("Release 1\n"), 3]);

  sim.requests.length = 0;
  await apply(golden("golden.yaml").replace("Release 1", "Release 2"));

  const after = await fleet();
  expect([after.clones, after.pages]).toEqual([before.clones, Array(3).fill("Release 2\n")]);
  expect([after.templates.length, before.templates.includes(after.templates[0])]).toEqual([1, false]);
  const calls = writes(sim);
  const power = calls.flatMap((call) => /\/(\d+)\/status\/(\w+)$/.exec(call)?.slice(1).join(" ") ?? []);
  expect(power.splice(0, 2)).toEqual([`${after.templates[0]} start`, `${after.templates[0]} shutdown`]);
  const order = [...new Set(power.map((call) => call.split(" ")[0]))];
  expect(power).toEqual(order.flatMap((vmid) => [`${vmid} shutdown`, `${vmid} start`]));
  expect(calls.at(-1)).toBe(`DELETE /nodes/pve/qemu/${before.templates[0]}`);
}
