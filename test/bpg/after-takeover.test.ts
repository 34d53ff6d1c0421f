// The first edit under Drover. A state with no private data is what bpg leaves.
import { describe, expect, it } from "vitest";
import { UNKNOWN } from "../../src/schema/values.ts";
import type { Instance } from "../support/driver.ts";
import { ARCHIVE, KEY, keysLike, makeTemplate, parts, tokenWith } from "../support/guests.ts";
import { CONTAINER } from "./samples.ts";
import { AGENT, address, CLONE, lab, STOPPED } from "./support.ts";

const takenOver = (guest: Instance) => Object.assign(guest, { private: {} });
const account = (fields: object) => ({ initialization: [{ user_account: [{ username: "ops", ...fields }] }] });

describe("a cloud-init password", () => {
  it("is in neither the state nor the private data, and a new one is sent", async () => {
    const { sim, vm, edit } = await lab();
    const sent = () => sim.requests.splice(0).flatMap(({ params }) => params.cipassword ?? []);
    const guest = await vm({ ...STOPPED, ...account({ password: "first-secret" }) });
    expect(sent()).toEqual(["first-secret"]);
    await edit(guest, { description: "edited" });
    expect(sent()).toEqual([]);
    await edit(guest, account({ password: "second-secret" }));
    expect(sent()).toEqual(["second-secret"]);

    await takenOver(guest).expectEmptyPlan();
    await edit(guest, account({ password: "third-secret" }));
    expect(sent()).toEqual(["third-secret"]);
    expect(JSON.stringify([guest.state, guest.private])).not.toContain("-secret");
  });

  it("is not sent by a login that cannot compare it, and the plan says so", async () => {
    const { cluster, vm } = await lab();
    const guest = await vm({ ...STOPPED, ...account({ password: "first-secret" }) });
    Object.assign(cluster.env, await tokenWith(cluster.sim, { "/": "PVEAuditor" }));
    expect((await guest.expectEmptyPlan()).text).toContain("cannot tell whether the password of VM 100 has changed");
  });

  it("stays out of the state when an apply fails, and is sent by the next", async () => {
    const { sim, vm } = await lab();
    const guest = await vm({ ...STOPPED, ...account({ password: "first-secret" }) });
    const edited = { ...guest.config, ...account({ password: "second-secret" }) };
    sim.faults.add({ kind: "error", method: "PUT", path: "*/config", message: "refused" });
    await guest.applyFailing(edited);
    expect(JSON.stringify([guest.state, guest.private])).not.toContain("-secret");
    expect((await guest.apply(edited)).action).toBe("update");
    await guest.expectEmptyPlan();
  });

  it("that is not known at plan is compared at apply, and stays out of the state", async () => {
    const { vm, writesOf } = await lab();
    const guest = await vm(account({ password: "first-secret" }));
    const atPlan = { ...guest.config, ...account({ password: UNKNOWN }) };
    expect(await writesOf(() => guest.apply(guest.config, { atPlan }))).toEqual([]);
    expect(JSON.stringify(guest.state)).not.toContain("-secret");
  });

  it("that is ignored stays as it is, and goes once it is deleted", async () => {
    const { sim, vm, on, edit } = await lab();
    const guest = await vm({ ...STOPPED, ...account({ password: "first-secret" }) });
    guest.ignored = ["initialization"];
    await edit(guest, { description: "edited", ...account({ password: "second-secret" }) });
    expect(sim.requests.flatMap(({ params }) => params.cipassword ?? [])).toEqual(["first-secret"]);
    expect(await on(guest).config()).toHaveProperty("cipassword");
    guest.ignored = [];
    await edit(guest, account({}));
    expect(await on(guest).config()).not.toHaveProperty("cipassword");
  });

  it("that an earlier Drover stored leaves the state at the next update", async () => {
    const { sim, vm, edit } = await lab();
    const guest = await vm({ ...STOPPED, ...account({ password: "first-secret" }) });
    guest.state.initialization[0].user_account[0].password = "first-secret";
    await guest.expectEmptyPlan();
    await edit(guest, { cpu: [{ cores: 2 }] });
    expect(JSON.stringify(guest.state)).not.toContain("-secret");
    expect(sim.requests.filter(({ params }) => params.cipassword)).toHaveLength(1);
  });
});

describe("a line that is deleted after a takeover", () => {
  it("takes the password and a snippet off a VM", async () => {
    const { vm, on, edit } = await lab();
    const [initialization] = account({ password: "first-secret" }).initialization;
    const snippets = { user_data_file_id: "local:snippets/user.yaml", vendor_data_file_id: "local:snippets/user.yaml" };
    const guest = await vm({ ...STOPPED, initialization: [{ ...initialization, ...snippets }] });
    await edit(takenOver(guest), {
      initialization: [{ user_account: [{ username: "ops" }], vendor_data_file_id: snippets.vendor_data_file_id }],
    });
    const { cipassword, cicustom } = await on(guest).config();
    expect([cipassword, cicustom]).toEqual([undefined, "vendor=local:snippets/user.yaml"]);
  });

  it("takes the account and the name servers off a clone", async () => {
    const { vm, on, edit } = await lab();
    const blocks = {
      user_account: [{ username: "ops", password: "secret", keys: [KEY] }],
      dns: [{ servers: ["192.0.2.53"] }],
    };
    const guest = await vm({ ...STOPPED, ...CLONE, initialization: [blocks] });
    await edit(takenOver(guest), { initialization: [{}] });
    expect(keysLike(await on(guest).config(), /^(?:ci|ssh|nameserver)/)).toEqual([]);
  });

  it("takes a container out of its pool", async () => {
    const { sim, container, on, edit } = await lab();
    await sim.call("POST", "/pools", { poolid: "blue" });
    const guest = await container({ ...STOPPED, pool_id: "blue" });
    await edit(takenOver(guest), { pool_id: null });
    expect((await on(guest).row()).pool).toBeUndefined();
  });

  it.each([
    [[{ servers: ["192.0.2.53"] }], ["nameserver"]],
    [[{ domain: "lab.example" }], ["searchdomain"]],
    [[], []],
  ])("takes a container clone's DNS settings down to %j", async (dns, left) => {
    const { sim, cluster, on, edit } = await lab();
    await makeTemplate(sim, 9001, { ostemplate: ARCHIVE, unprivileged: 1, rootfs: "local-lvm:4" }, "pve", "lxc");
    const initialization = [{ dns: [{ domain: "lab.example", servers: ["192.0.2.53"] }] }];
    const guest = await cluster.create(CONTAINER, { ...STOPPED, clone: [{ vm_id: 9001 }], initialization });
    await edit(takenOver(guest), { initialization: [{ dns }] });
    expect(keysLike(await on(guest).config(), /^(?:search|nameserver)/)).toEqual(left);
  });

  it("is named where bpg's state is the same for a value that it only read", async () => {
    const { vm, container } = await lab();
    const named = async (guest: Instance, change: object) => {
      expect((await takenOver(guest).expectEmptyPlan()).warnings).toEqual([]);
      const { warnings } = await guest.expectEmptyPlan({ ...guest.config, ...change });
      return warnings.map(({ summary }) => summary.split(" ")[0]).sort();
    };
    const tuned = { ...STOPPED, vga: [{ type: "qxl" }], hotplug: "disk", cpu: [{ units: 50 }] };
    expect(await named(await vm(tuned), { vga: [], hotplug: null, cpu: [{}] })).toEqual(["hotplug", "units", "vga"]);
    const inheriting = await vm({ ...STOPPED, ...CLONE, network_device: [{}], vga: [{ type: "serial0" }] });
    expect(await named(inheriting, { vga: [] })).toEqual([]);
    const blocks = {
      dns: [{ domain: "lab.example", servers: ["192.0.2.53"] }],
      user_account: [{ username: "ops", keys: [KEY] }],
    };
    const clone = await vm({ ...STOPPED, ...CLONE, network_device: [{}], initialization: [blocks] });
    const emptied = { initialization: [{ dns: [{}], user_account: [{}] }] };
    expect(await named(clone, emptied)).toEqual(["domain", "keys", "servers", "username"]);
    expect(await named(await container({ ...STOPPED, cpu: [{ units: 50 }] }), { cpu: [{}] })).toEqual(["units"]);
  });

  it("is named where a template or a pool membership could have set it too", async () => {
    const { sim, vm } = await lab();
    await sim.call("POST", "/pools", { poolid: "blue" });
    await makeTemplate(sim, 9001, { ide2: "local-lvm:cloudinit", cicustom: "vendor=local:snippets/user.yaml" });
    const guest = await vm({
      ...STOPPED,
      clone: [{ vm_id: 9001 }],
      pool_id: "blue",
      ...account({ password: "secret" }),
    });
    const { warnings } = await takenOver(guest).expectEmptyPlan({ ...guest.config, pool_id: null, ...account({}) });
    expect(warnings.map(({ summary }) => summary.split(" ")[0])).toEqual([
      "pool_id",
      "password",
      "vendor_data_file_id",
    ]);
  });
});

it.each([
  ["vm", "network_device", "virtio"],
  ["container", "network_interface", "hwaddr"],
])("a card at the front of a %s's list leaves the other its MAC", async (kind, list, option) => {
  const cluster = await lab();
  const card = (vlan_id: number) => ({ vlan_id, ...(kind === "container" && { name: `eth${vlan_id}` }) });
  const guest = await cluster[kind]({ ...STOPPED, [list]: [card(10)] });
  const mac = parts((await cluster.on(guest).config()).net0)[option];
  await cluster.edit(guest, { [list]: [card(20), card(10)] });
  const { net0, net1 } = await cluster.on(guest).config();
  expect([parts(net1).tag, parts(net1)[option]]).toEqual(["10", mac]);
  expect(parts(net0)[option]).not.toBe(mac);
});

it("omitted lists and flags are empty and false, as in bpg", async () => {
  const { vm, container } = await lab();
  const guest = await vm({ ...STOPPED, cpu: [{}], network_device: [{}], ...account({}) });
  const empty = { tags: [], cpu: [{ flags: [] }], network_device: [{ disconnected: false }], ...account({ keys: [] }) };
  expect(guest.state).toMatchObject(empty);
  guest.state = { ...guest.state, tags: null };
  await guest.refresh();
  expect(guest.state).toMatchObject(empty);
  await guest.expectEmptyPlan();
  expect((await container(STOPPED)).state).toMatchObject({
    tags: [],
    environment_variables: {},
    disk: [{ mount_options: [] }],
  });
});

// bpg makes them unknown only when `started` or a card changes.
it.each([
  ["memory", { memory: [{ dedicated: 2048 }] }],
  ["the processors", { cpu: [{ cores: 2, type: "host" }] }],
  ["a name server", { initialization: [{ ...address("192.0.2.5/24"), dns: [{ servers: ["192.0.2.53"] }] }] }],
  ["the name", { name: "other" }],
  ["a further disk", { disk: [{ interface: "scsi1", size: 1 }] }],
  ["the node", { node_name: "pve2" }],
])("a change of %s leaves a VM's addresses known", async (_, change) => {
  const { vm, edit } = await lab();
  const guest = await vm({
    ...CLONE,
    ...AGENT,
    initialization: [{ ...address("192.0.2.5/24"), datastore_id: "shared1" }],
  });
  const { changed } = await edit(takenOver(guest), change);
  expect(changed.filter((path) => /addresses|interface_names|^id|^vm_id/.test(path))).toEqual([]);
});

it("a restart leaves a container's addresses known", async () => {
  const { container, edit } = await lab();
  const guest = await container({ network_interface: [{ name: "eth0" }], initialization: [address("dhcp")] });
  const { changed } = await edit(guest, { console: [{ tty_count: 4 }], memory: [{ dedicated: 1024 }] });
  expect(changed.filter((path) => /^ipv/.test(path))).toEqual([]);
});
