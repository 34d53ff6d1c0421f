// Reads the seed of a simulated VM, and gives it to the programs that real guests use.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { onPath } from "../../src/cli/files.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { cloudInitSlots, onServer, parts, volumes } from "./guests.ts";

/** The one cloud-init volume that the VM has at its next start. */
export async function seedOf(sim: Simulator, vmid = 200) {
  const server = onServer(sim, vmid);
  const config = await server.config();
  const slots = cloudInitSlots(config);
  expect(slots).toHaveLength(1);
  const { "": volume, serial } = parts(config[slots[0]]);
  const bytes = sim.file(volume, (await server.row()).node) ?? Buffer.alloc(0);
  const text = bytes.subarray(0, 2 ** 18).toString();
  return { slot: slots[0], volume, serial, bytes, text, instanceId: /drover-[0-9a-f]{12}/.exec(text)?.[0] };
}

/** What is on the storages and in no VM's slot. */
export async function leftovers(sim: Simulator): Promise<string[]> {
  const guests = await sim.call<{ vmid: number }[]>("GET", "/cluster/resources", { type: "vm" });
  const configs = await Promise.all(guests.map(({ vmid }) => onServer(sim, vmid).config()));
  const attached = configs.flatMap((config) =>
    Object.entries(config).flatMap(([key, text]) => (key.startsWith("unused") ? [] : [parts(text)[""]])),
  );
  const stored = [...(await volumes(sim)), ...(await volumes(sim, "local"))];
  return stored.filter((each) => !attached.includes(each.split(" ")[1]));
}

export const cloudInit = onPath("cloud-init");

/** Gives each text to a Python function `read`, in the interpreter that runs cloud-init. */
export function askCloudInit(script: string, texts: readonly string[]) {
  const [python = "", ...options] = /^#!\s*(.*)/.exec(readFileSync(cloudInit ?? "", "utf8"))?.[1]?.split(" ") ?? [];
  const program = `import json, logging, sys\nlogging.disable()\n${script}\njson.dump([read(t) for t in json.load(sys.stdin)], sys.stdout)`;
  const input = JSON.stringify(texts);
  return JSON.parse(execFileSync(python, [...options, "-c", program], { input, maxBuffer: 2 ** 26 }).toString());
}
