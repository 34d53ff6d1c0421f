// Data disks that come, grow, move and go. None may be lost or made twice, and no guest or volume orphaned.
import fc from "fast-check";
import { expect } from "vitest";
import { allGuests, keysLike, parts } from "../../support/guests.ts";
import { feature } from "./feature.ts";
import type { World } from "./world.ts";

const disk = fc.option(fc.record({ storage: fc.constantFrom("local-lvm", "shared1"), grows: fc.boolean() }), {
  freq: 3,
});

/** A disk's identity is the part of its size below 1 GiB, which survives moves, renames and growth. */
const markOf = (bytes: number) => (bytes / 2 ** 20) % 1024;

export const disks = feature({
  step: fc.record({ deletes: fc.boolean(), wanted: fc.tuple(disk, disk) }),
  join(world) {
    /** What each slot holds, by the configuration. One that is detached comes back when the slot does. */
    const slots: Record<string, { mark: number; gib: number; detached?: boolean }> = {};
    /** The disks that have been seen on the server, and that nobody has asked to delete. */
    const precious = new Set<number>();
    let marks = 0;
    world.onLoss.push(() => precious.clear());

    function configure({ deletes, wanted }, config) {
      const drives = wanted.flatMap((each, index: number) => {
        const slot = world.isVm ? ["scsi1", "sata2"][index] : `mp${index}`;
        if (world.swapped.delete(slot)) delete slots[slot];
        if (!each && deletes && !slots[slot]?.detached) {
          precious.delete(slots[slot]?.mark);
          delete slots[slot];
        }
        if (slots[slot]) slots[slot].detached = !each;
        if (!each) return [];
        slots[slot] ??= { mark: 4 * ++marks, gib: 1 };
        slots[slot].gib += Number(each.grows);
        const size = `${slots[slot].gib * 1024 + slots[slot].mark}M`;
        return [[slot, { storage: each.storage, size, ...(!world.isVm && { path: `/${slot}` }) }]];
      });
      // Or else a data disk would be the boot disk, which stays when its line goes.
      if (world.form.source === "blank") drives.push(["scsi0", { storage: "local-lvm", size: "1G" }]);
      const on_disk_removal = deletes ? "delete" : "detach";
      return { ...config, on_disk_removal, [world.isVm ? "disks" : "mounts"]: Object.fromEntries(drives) };
    }

    async function expectAlways() {
      const found = await marksOnStorages(world);
      expect(found.length, "a disk was made twice").toBe(new Set(found).size);
      if (world.guest.state) expect(found, "a disk was lost").toEqual(expect.arrayContaining([...precious]));
      for (const mark of found) precious.add(mark);
    }

    return { expectAlways, ...(world.isNative && { configure, expect: (_, config) => expectWanted(world, config) }) };
  },
});

async function expectWanted({ server }: World, config) {
  const held = await server.config();
  const own = /^(?:scsi1|sata2|mp[01])$/;
  const drives = Object.entries<{ storage; size }>(config.disks ?? config.mounts).filter(
    ([slot, wanted]) => wanted && own.test(slot),
  );
  expect(keysLike(held, own)).toEqual(drives.map(([slot]) => slot).sort());
  for (const [slot, { storage, size }] of drives)
    expect([parts(held[slot])[""].split(":")[0], parts(held[slot]).size]).toEqual([storage, size]);
}

/** It fails at a guest or a volume that nothing accounts for. */
async function marksOnStorages({ sim, vmId, server, others, troubles }: World) {
  const guests = (await allGuests(sim)).map(({ vmid }) => vmid).filter((vmid) => !others.has(vmid));
  expect(guests, "guests").toEqual(vmId ? [vmId] : []);
  const held = vmId ? Object.values(await server.config()).map((text) => parts(text)[""]) : [];
  const home = vmId && (await server.row()).node;
  const places = [["pve", "shared1"], ...["pve", "pve2", "pve3"].map((node) => [node, "local-lvm"])];
  const marks: number[] = [];
  for (const [node, storage] of places) {
    for (const { volid, size, vmid } of await sim.call("GET", `/nodes/${node}/storage/${storage}/content`)) {
      // When the server fails to free a cloud-init drive, it only logs that, and drops the drive all the same.
      // So it does with a disk of a VM that it destroys while the storage is away.
      const leaked =
        (/-cloudinit/.test(volid) && troubles.has("task-error")) ||
        (storage === "shared1" && troubles.has("outage") && !held.includes(volid));
      if (leaked || /-9\d{3}-/.test(volid) || others.has(Number(vmid))) continue;
      expect(held, `${volid} on ${node} is orphaned`).toContain(volid);
      if (storage !== "shared1") expect(node, `${volid} is orphaned`).toBe(home);
      if (size > 2 ** 30 && markOf(size) > 0) marks.push(markOf(size));
    }
  }
  return marks;
}
