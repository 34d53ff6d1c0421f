// The first guide's own commands and configuration, on a host as the installer leaves it.
import { expect, it } from "vitest";
import { clusterFor } from "../support/cluster.ts";
import { tofu } from "../support/engine.ts";
import { allGuests, KEY, onServer, volumes } from "../support/guests.ts";
import { machine, shown } from "../support/manual.ts";
import { writeFiles } from "../support/programs.ts";
import { pveum } from "../support/pveum.ts";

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
  const { sim } = await clusterFor({ cluster: BARE_HOST, timeScale: 0.002 });
  const { cwd, run } = await machine(tofu);
  await run(`drover install; mkdir ~/.ssh; echo '${KEY}' > ~/.ssh/id_ed25519.pub`);
  const token = await pveum(sim, await run(shown("first-vm", "drover doctor --pve")));
  const [, storage, content] = /pvesm set (\S+) --content (\S+)/.exec(shown("first-vm", "pvesm set")) ?? [];
  await sim.call("PUT", `/storage/${storage}`, { content });
  const connect = shown("first-vm", "export")
    .replace("pve.example.com", sim.endpoint)
    .replace("…", token.split("=")[1]);
  writeFiles(cwd, { "main.tf": shown("first-vm", "proxmox_image") });
  const env = { PROXMOX_VE_FINGERPRINT: sim.fingerprint, TF_CLI_ARGS_apply: "-auto-approve" };

  const said = await run(connect + shown("first-vm", "tofu apply"), env);

  expect(said).toMatch(/^address = "\d+\./m);
  expect(said).not.toMatch(/Warning: (?!Incomplete lock file)/);
  expect([(await onServer(sim, 100).config()).template, await onServer(sim, 101).status()]).toEqual([1, "running"]);
  await run(`${connect}tofu plan -detailed-exitcode; tofu destroy -auto-approve`, { ...env, TF_VAR_ssh_key: KEY });
  expect([await allGuests(sim), await volumes(sim, "local"), await volumes(sim, "local-lvm")]).toEqual([[], [], []]);
});
