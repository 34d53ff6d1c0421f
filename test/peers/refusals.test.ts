// A refusal names its real cause, also where that is a missing grant or a default.
import { expect, it } from "vitest";
import type { Values } from "../../src/schema/values.ts";
import { driver } from "../support/driver.ts";
import { tokenWith } from "../support/guests.ts";

const url = "https://images.example.com/a.img";
const download = (datastore_id: string) => ({ node_name: "pve", datastore_id, content_type: "iso", url });

it("says that a storage may be hidden only to a login that could not see it", async () => {
  const cluster = await driver({ cluster: { extends: "lab", urls: [{ url, size: "1M" }] } });
  const file = cluster.resource("proxmox_download_file");
  expect((await file.applyFailing(download("nowhere"))).text).not.toContain("hidden");
  Object.assign(cluster.env, await tokenWith(cluster.sim, {}));
  expect((await file.applyFailing(download("local"))).errors[0].detail).toMatch(
    /hidden from .* lacks the privilege Datastore.AllocateSpace on \/storage\/local/,
  );
});

it("says the same of a guest's storage, and of a template", async () => {
  const cluster = await driver();
  Object.assign(cluster.env, await tokenWith(cluster.sim, { "/vms/100": "PVEVMAdmin" }));
  const attempt = (config: Values) =>
    cluster.resource("proxmox_vm").applyFailing({ vm_id: 100, node: "pve", ...config });
  expect((await attempt({ disks: { scsi0: { storage: "local-lvm", size: "1G" } } })).errors[0].detail).toMatch(
    /hidden.*\/storage\/local-lvm/,
  );
  expect((await attempt({ clone: { name: "debian" } })).errors[0].detail).toMatch(/hidden.*VM.Audit on \/vms/);
});

it.each([
  [
    "vm",
    { initialization: [{ user_account: [{ username: "ops" }] }] },
    '"local-lvm" is the default of initialization[0].datastore_id',
  ],
  [
    "vm",
    { disk: [{ interface: "scsi0", datastore_id: "local" }, { interface: "scsi1" }] },
    "default of disk[1].datastore_id",
  ],
  [
    "container",
    { operating_system: [{ template_file_id: "local:vztmpl/a.tar.gz" }] },
    '"local" is the default of disk[0].datastore_id',
  ],
])("names the default that it refuses in a %s", async (kind, config, expected) => {
  const storages = [
    { id: "local", type: "dir", content: "images,vztmpl", files: [{ name: "vztmpl/a.tar.gz", size: 1 }] },
  ];
  const cluster = await driver({ cluster: { nodes: [{ name: "pve" }], storages } });
  const guest = cluster.resource(`proxmox_virtual_environment_${kind}`);
  expect((await guest.applyFailing({ node_name: "pve", ...config })).errors[0].detail).toContain(expected);
});

it("calls no value a default that the user wrote", async () => {
  const vm = (await driver({ cluster: { nodes: [{ name: "pve" }], storages: [] } })).resource(
    "proxmox_virtual_environment_vm",
  );
  const disk = [{ interface: "scsi0", datastore_id: "local-lvm" }];
  expect((await vm.applyFailing({ node_name: "pve", disk })).text).not.toContain("default");
});
