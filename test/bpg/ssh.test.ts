// What the API cannot do, through OpenSSH's own server. The node's programs are stand-ins that hand over to the test.
import { existsSync, rmSync } from "node:fs";
import { expect, it, vi } from "vitest";
import type { Value } from "../../src/schema/values.ts";
import { ARCHIVE, asRoot, parts } from "../support/guests.ts";
import { sshd } from "../support/sshd.ts";
import { CONTAINER, VM } from "./samples.ts";
import { FROM_ARCHIVE, lab, STOPPED } from "./support.ts";

type Node = Awaited<ReturnType<typeof sshd>>;

const HAND_OVER = 'printf "%s\\n" "$@" > args.new; mv args.new args; while [ -e args ]; do sleep 0.02; done';

/** Waits for a stand-in to be called, and lets it return once `effect` has done its work on the simulator. */
async function answer(node: Node, effect: (args: string[]) => unknown) {
  await vi.waitUntil(() => existsSync(node.at("args")), { timeout: 120_000, interval: 10 });
  try {
    await effect(node.read("args").trimEnd().split("\n"));
  } finally {
    rmSync(node.at("args"));
  }
}

const fromImage = (file_id: string) => ({
  ...STOPPED,
  disk: [{ interface: "scsi0", file_id, size: 2, file_format: "qcow2", serial: "$(id);'" }],
});
const idmap = (size: number) => [
  { type: "uid", container_id: 0, host_id: 100_000, size },
  { type: "gid", container_id: 0, host_id: 100_000, size },
];

it("says at plan that SSH is needed, and uses the API where that will do", async () => {
  const { cluster, sim, vm, on, edit } = await lab();
  const underIso = fromImage("local:iso/tiny.iso");
  expect((await cluster.resource(VM).planFailing(underIso)).text).toContain("disk[0].file_id needs SSH");
  expect(
    (await cluster.resource(CONTAINER).planFailing({ ...STOPPED, ...FROM_ARCHIVE, idmap: idmap(5) })).text,
  ).toContain("idmap needs SSH");
  const guests = [await vm(fromImage("local:import/tiny.qcow2"))];
  Object.assign(cluster.env, asRoot(sim));
  guests.push(await vm(underIso));
  for (const guest of guests) {
    expect(parts((await on(guest).config()).scsi0).size).toBe("2G");
    await edit(guest, { name: "edited" });
  }
  expect((await guests[0].plan(underIso)).action).toBe("replace");
});

it("fills a disk from a file_id under iso/, through sudo", async (context) => {
  const node = await sshd(context);
  const { sim, vm, on } = await lab({ arguments: node.arguments({ username: "ops" }) });
  node.program("pvesm", 'echo "/var/lib/vz/template/iso/$(basename "$2")"');
  node.program("qm", HAND_OVER);
  const [guest] = await Promise.all([
    vm(fromImage("local:iso/tiny.iso")),
    answer(node, ([, vmid, key, drive, , digest]) =>
      sim.call("POST", `/nodes/pve/qemu/${vmid}/config`, { [key.slice(2)]: drive, digest }),
    ),
  ]);
  const { scsi0, boot } = await on(guest).config();
  expect([parts(scsi0).size, decodeURIComponent(parts(scsi0).serial), boot]).toEqual([
    "2G",
    "$(id);'",
    expect.stringMatching(/^order=scsi0/),
  ]);
  expect(node.read("sudo.log")).toMatch(
    /pvesm path local:iso\/tiny.iso\n.*qm set 100 --scsi0 local-lvm:0,.*import-from=\/var\/lib\/vz/,
  );
  await guest.expectEmptyPlan();
});

const nativeIdmap = (size: number) => [`u 0 100000 ${size}`, `g 0 100000 ${size}`];

it("refuses a native idmap that cannot work, or has no SSH to be written through", async () => {
  const { cluster } = await lab();
  const refusal = async (more: object) =>
    (await cluster.resource("proxmox_container").planFailing({ node: "pve", image: ARCHIVE, ...more })).text;

  expect(await refusal({ idmap: nativeIdmap(5) })).toContain("idmap needs SSH");
  expect(await refusal({ idmap: [...nativeIdmap(1001), "u:1000:1000:1"] })).toContain("overlap inside");
  expect(await refusal({ idmap: ["u 1000 1000 1"] })).toContain("must map root");
  expect(await refusal({ idmap: ["u 0 1 1/;e id"] })).toContain("is not a range");
  expect(await refusal({ unprivileged: false, root_disk: { idmap: ["passthrough"] } })).toContain("ignores it");
});

it.for([
  { type: CONTAINER, base: { node_name: "pve", ...FROM_ARCHIVE, unprivileged: true }, idmap, none: [] },
  { type: "proxmox_container", base: { node: "pve", image: ARCHIVE }, idmap: nativeIdmap, none: null },
])("sets, changes, restores and removes an idmap of $type, and leaves snapshots alone", async (form, context) => {
  const { type, base, idmap, none } = form;
  const node = await sshd(context);
  const { cluster, sim } = await lab({ arguments: node.arguments() });
  const snapshot = "[before]\nrootfs: local-lvm:vm-100-disk-0\nlxc.idmap: u 0 1 1\n";
  const bare = `arch: amd64\nrootfs: local-lvm:vm-100-disk-0\nswap: 0\n\n${snapshot}`;
  node.write("100.conf", bare);
  node.program("sed", `/bin/sed "$1" "$2" "$(basename "$3")" || exit 1\n${HAND_OVER}`);
  const written = () =>
    [
      ...node
        .read("100.conf")
        .replace(snapshot, "")
        .matchAll(/^(lxc\.idmap): (.*)$/gm),
    ].map(([, key, value]) => [key, value] as const);
  const guest = cluster.resource(type);
  const apply = async (maps: Value) => {
    const applied = guest.apply({ ...base, idmap: maps });
    const [plan] = await Promise.all([applied, answer(node, () => sim.putLxcLines(100, written()))]);
    await guest.expectEmptyPlan();
    return plan;
  };
  await apply(idmap(65_536));
  expect((await apply(idmap(1000))).text).toContain("will be restarted");
  expect(written().map(([, line]) => line)).toEqual(["u 0 100000 1000", "g 0 100000 1000"]);
  expect((await cluster.import(type, "100")).state.idmap).toEqual(idmap(1000));
  sim.putLxcLines(100, []);
  expect((await apply(idmap(1000))).changed).toContain("idmap");
  await apply(none);
  expect(node.read("100.conf")).toBe(bare);
});
