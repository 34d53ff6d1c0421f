import { expect, test } from "vitest";
import { simulator } from "../support/cluster.ts";
import { tokenRequest } from "../support/sim-http.ts";

const CT = "/nodes/pve/lxc/200";
const BASE = { vmid: 200, ostemplate: "local:vztmpl/tiny.tar.gz", rootfs: "local-lvm:1" };

async function withContainer(config = {}, options = {}) {
  const storages = [{ id: "tank", type: "zfspool", content: "images,rootdir" }];
  const sim = await simulator({ cluster: { extends: "lab", storages }, timeScale: 0.002, ...options });
  await sim.call("POST", "/nodes/pve/lxc", { ...BASE, ...config });
  await sim.settle();
  return sim;
}

test.each([
  [8, undefined],
  [9, 1],
])("on PVE %i, unprivileged defaults to %s", async (pve, unprivileged) => {
  const sim = await withContainer({}, { pve });
  expect((await sim.call("GET", `${CT}/config`)).unprivileged).toBe(unprivileged);
});

test.each([
  [{ mp0: "/srv,mp=/srv" }, "mount point type bind"],
  [{ dev0: "/dev/fuse" }, "configuring device passthrough"],
  [{ features: "nesting=1,keyctl=0" }, "changing feature flags (except nesting)"],
  [{ hookscript: "local:snippets/hook.sh" }, "changing the hookscript"],
])("%j takes root itself, not its token", async (change, what) => {
  const sim = await withContainer();
  const { reason } = await tokenRequest(sim, "PUT", `${CT}/config`, change);
  expect(reason).toBe(`Permission check failed (${what} is only allowed for root@pam)`);
  await sim.call("PUT", `${CT}/config`, change);
  expect(await sim.call("GET", `${CT}/config`)).toMatchObject(change);
});

test("a running container takes a new mount point at once, and gives one up when it stops", async () => {
  const sim = await withContainer({ mp0: "tank:1,mp=/a", start: 1 });
  await sim.call("PUT", `${CT}/config`, { mp1: "local-lvm:0.5,mp=/b", delete: "mp0" });
  expect(await sim.call("GET", `${CT}/config`, { current: 1 })).toMatchObject({
    mp0: "tank:subvol-200-disk-0,mp=/a,size=1G",
    mp1: "local-lvm:vm-200-disk-1,mp=/b,size=512M",
  });
  await sim.call("POST", `${CT}/status/stop`);
  expect(await sim.call("GET", `${CT}/config`)).toMatchObject({ unused0: "tank:subvol-200-disk-0" });
});

test("a card on a missing bridge fails the hot-plug, and nothing of that change is written", async () => {
  const sim = await withContainer({ start: 1, net0: "name=eth0,bridge=vmbr0,ip=dhcp" });
  await expect(sim.call("PUT", `${CT}/config`, { memory: 64, net1: "name=eth1,bridge=vmbr7" })).rejects.toThrow(
    "unable to hotplug net1",
  );
  expect(await sim.call("GET", `${CT}/config`)).toMatchObject({ memory: 512 });
  expect(await sim.call("GET", `${CT}/interfaces`)).toMatchObject([
    { name: "lo" },
    { inet: expect.stringMatching(/^[\d.]+\/\d+$/) },
  ]);
});

test("a template gives linked clones, one at a time", async () => {
  const sim = await withContainer({ rootfs: "tank:1" });
  await sim.call("POST", `${CT}/template`);
  await sim.settle();
  const results = await Promise.allSettled([201, 202].map((newid) => sim.call("POST", `${CT}/clone`, { newid })));
  expect(results[1].reason.reason).toBe("CT is locked (disk)");
  const { rootfs } = await sim.call("GET", "/nodes/pve/lxc/201/config");
  expect(rootfs).toBe("tank:basevol-200-disk-0/subvol-201-disk-0,size=1G");
  await expect(sim.call("DELETE", CT)).rejects.toThrow("still in use by linked clones");
});

test("a running container moves only with a restart, and takes its volumes along", async () => {
  const sim = await withContainer({ start: 1 });
  const migrate = (more) => sim.call("POST", `${CT}/migrate`, { target: "pve2", ...more });
  await expect(migrate({})).rejects.toThrow("without --online or --restart");
  await expect(migrate({ online: 1 })).rejects.toThrow("migration aborted");
  await migrate({ restart: 1, "target-storage": "shared1" });
  expect(await sim.call("GET", "/nodes/pve2/lxc/200/status/current")).toMatchObject({ status: "running" });
  expect(await sim.call("GET", "/nodes/pve2/storage/shared1/content", { vmid: 200 })).toMatchObject([
    { vmid: 200, content: "rootdir" },
  ]);
});

test("a snapshot brings back the configuration of its time", async () => {
  const sim = await withContainer();
  await sim.call("POST", `${CT}/snapshot`, { snapname: "before" });
  await sim.call("PUT", `${CT}/config`, { memory: 64, mp0: "local-lvm:1,mp=/a" });
  await sim.call("POST", `${CT}/snapshot/before/rollback`);
  expect(await sim.call("GET", `${CT}/config`)).toMatchObject({ memory: 512, unused0: "local-lvm:vm-200-disk-1" });
});

test("a volume handed to another container is renamed for it, and outlives the first", async () => {
  const sim = await withContainer({ mp0: "local-lvm:2,mp=/a" });
  await sim.call("POST", "/nodes/pve/lxc", { ...BASE, vmid: 201 });
  await sim.call("POST", `${CT}/move_volume`, { volume: "mp0", "target-vmid": 201 });
  await sim.call("DELETE", CT);
  expect(await sim.call("GET", "/nodes/pve/lxc/201/config")).toMatchObject({
    mp0: "local-lvm:vm-201-disk-1,mp=/a,size=2G",
  });
  expect(await sim.call("GET", "/nodes/pve/storage/local-lvm/content", { vmid: 201 })).toHaveLength(2);
});

test("an OCI image sets the command and hands the cards to the host", async () => {
  const sim = await simulator();
  await sim.call("POST", "/nodes/pve/storage/local/oci-registry-pull", { reference: "nginx:1", filename: "web" });
  await sim.call("POST", "/nodes/pve/lxc", {
    ...BASE,
    ostemplate: "local:vztmpl/web.tar",
    net0: "name=eth0,bridge=vmbr0",
  });
  expect(await sim.call("GET", `${CT}/config`)).toMatchObject({
    cmode: "console",
    net0: expect.stringContaining("host-managed=1"),
    lxc: [["lxc.signal.halt", "SIGTERM"]],
  });
});
