// The engines lay `ignore_changes` over the configuration of a plan, and hand apply the one that was written.
import { expect, it } from "vitest";
import { describeEngines } from "../support/engine.ts";
import { ARCHIVE, keysLike, onServer, writes } from "../support/guests.ts";
import { CONTAINER, VM } from "./samples.ts";
import { CLONE, disk, lab, STOPPED } from "./support.ts";

describeEngines("ignore_changes", (engine) => {
  it("holds while another edit is applied", async () => {
    const work = await engine.workspace();
    const hcl = (note: string) => `
      resource "${VM}" "a" {
        vm_id       = 200
        node_name   = "pve"
        description = "${note}"
        started     = false
        tags        = ["ours"]
        disk {
          interface = "scsi0"
          size      = 1
        }
        network_device {}
        initialization {
          user_account {
            username = "${note}"
            password = "secret-${note}"
          }
        }
        lifecycle { ignore_changes = [started, tags, disk[0].size, network_device, initialization] }
      }
      resource "${CONTAINER}" "a" {
        vm_id       = 201
        node_name   = "pve"
        description = "${note}"
        started     = false
        operating_system { template_file_id = "${ARCHIVE}" }
        disk { datastore_id = "local-lvm" }
        lifecycle { ignore_changes = [started, disk] }
      }`;
    await work.apply(hcl("one"));
    const [vm, box] = [onServer(work.sim, 200), onServer(work.sim, 201)];
    await vm.set({ tags: "theirs", net0: "e1000,bridge=vmbr1" });
    await vm.call("PUT", "/resize", { disk: "scsi0", size: "5G" });
    await box.call("PUT", "/resize", { disk: "rootfs", size: "9G" });
    for (const each of [vm, box]) await each.call("POST", "/status/start");
    await work.sim.settle();
    work.sim.requests.length = 0;

    await work.apply(hcl("two"));

    const sent = work.sim.requests.flatMap(({ method, params }) => (method === "GET" ? [] : Object.keys(params)));
    expect([writes(work.sim).length, new Set(sent)]).toEqual([2, new Set(["description", "digest"])]);
    const kept = Object.values(work.instances()).map((each) => atob(JSON.parse(atob(each.private)).drover));
    expect(kept.join()).not.toContain("secret-");
    await work.expectEmptyPlan();
  });
});

it("does not come to own the devices that it was told to ignore", async () => {
  const { cluster, vm, on, edit } = await lab();
  const clone = await vm({ ...STOPPED, ...CLONE });
  const made = await vm({ ...STOPPED, disk: [disk("scsi0", 1)], network_device: [{}] });
  const imported = Object.assign(await cluster.import(VM, made.state.id), { config: STOPPED });
  for (const guest of [clone, imported]) {
    guest.ignored = ["network_device", "disk"];
    await edit(guest, { name: "ignoring" });
    guest.ignored = [];
    await edit(guest, { name: "heeding" });
    expect(keysLike(await on(guest).config(), /^(?:net|scsi)\d/)).toEqual(["net0", "scsi0"]);
  }
});
