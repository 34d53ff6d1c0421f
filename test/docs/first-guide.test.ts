// The first guide's own commands and configuration, on a host as the installer leaves it.
import { expect, it } from "vitest";
import { readText } from "../../scripts/docs/catalog.ts";
import { tofu } from "../support/engine.ts";
import { allGuests, KEY, onServer, volumes } from "../support/guests.ts";
import { executable, succeed } from "../support/programs.ts";
import { pveum } from "../support/pveum.ts";

const guide = readText("docs/guides/first-vm.md");

const BARE_HOST = {
  nodes: [{ name: "pve" }],
  storages: [
    { id: "local", type: "dir", content: "iso,vztmpl,backup", options: { path: "/var/lib/vz" } },
    { id: "local-lvm", type: "lvmthin", content: "images,rootdir", options: { vgname: "pve", thinpool: "data" } },
  ],
  guests: [],
  behaviours: { "*": { agent: "absent" } },
};

it("leads from a bare host to a clone with an address", async () => {
  const work = await tofu.workspace({ cluster: BARE_HOST, timeScale: 0.002 });
  const { sim } = work;
  const doctor = /^ *drover (doctor --pve \d)$/m.exec(guide)?.[1]?.split(" ") ?? [];
  const token = await pveum(sim, await succeed(await executable(), doctor, { env: {} }));
  const [, storage, content] = /pvesm set (\S+) --content (\S+)/.exec(guide) ?? [];
  await sim.call("PUT", `/storage/${storage}`, { content });
  expect(guide).toContain(`PROXMOX_VE_API_TOKEN='${token.split("=")[0]}=`);
  Object.assign(work.env, { PROXMOX_VE_API_TOKEN: token, TF_VAR_ssh_key: `${KEY}\n` });

  await work.init(/```hcl\n([\s\S]*?)```/.exec(guide)?.[1]?.replace(/^ {3}/gm, ""));
  const { warnings } = await work.apply();

  expect([warnings, work.outputs().address]).toEqual([[], expect.stringMatching(/^\d+\./)]);
  expect([(await onServer(sim, 100).config()).template, await onServer(sim, 101).status()]).toEqual([1, "running"]);
  await work.expectEmptyPlan();
  await work.destroy();
  expect([await allGuests(sim), await volumes(sim, "local"), await volumes(sim, "local-lvm")]).toEqual([[], [], []]);
});
