// Each input of each dialect is unknown in turn, and then turns out to be another value wherever one is at hand.
import { expect, it } from "vitest";
import { type Attributes, nestedAttributes } from "../../src/schema/attributes.ts";
import { isList, isValues, UNKNOWN, valueAt, withValue } from "../../src/schema/values.ts";
import { expectOnlyAnnounced } from "../support/announced.ts";
import { driver, Failure } from "../support/driver.ts";
import { asRoot, onServer } from "../support/guests.ts";
import { CONTAINERS, VMS } from "./dialects.ts";

const wanted = { name: "web", node: "pve", running: true };
const mount = { storage: "local-lvm", size: "1G" };

/** What each dialect's small guest gains, so that there is a disk to lose. */
const MORE = {
  proxmox_vm: { disks: { scsi0: mount, scsi1: mount }, on_disk_removal: "delete", cloud_init: { user: "ops" } },
  proxmox_container: { mounts: { mp0: { ...mount, path: "/data" } }, on_disk_removal: "delete" },
  proxmox_virtual_environment_vm: {
    memory: [{ dedicated: 512 }],
    initialization: [{ dns: [{ domain: "a.example" }] }],
  },
  proxmox_virtual_environment_container: { mount_point: [{ volume: "local-lvm", size: "1G", path: "/data" }] },
  proxmox_lxc: { mountpoint: [{ ...mount, key: "0", slot: 0, mp: "/data" }] },
};

const GUESTS = [
  ...[...VMS, ...CONTAINERS].map(({ type, blank }) => ({ type, config: { ...blank(wanted), ...MORE[type] } })),
  { type: "proxmox_virtual_environment_vm2", config: { node_name: "pve", cpu: { cores: 1 } } },
  { type: "proxmox_cloned_vm", config: { node_name: "pve", clone: { source_vm_id: 9000 }, disk: { scsi0: {} } } },
];

/** Other values for texts, by the attribute's name. */
const TEXTS = {
  ...{ node: "pve2", node_name: "pve2", target_node: "pve2", storage: "shared1", datastore_id: "shared1" },
  ...{ memory: "1G", size: "2G", power_state: "stopped", vm_state: "stopped", interface: "scsi2", bios: "ovmf" },
  ...{ user: "deploy", ciuser: "deploy", domain: "b.example", ipconfig0: "ip=dhcp", os_type: "l26", ostype: "alpine" },
  extra_config: { keyboard: "de" },
};

function otherValue(name: string, { type, oneOf, min, default: fallback }, held) {
  if (type.kind === "boolean") return !(held ?? fallback);
  if (oneOf && type.kind === "string") return oneOf.findLast((each) => each !== (held ?? fallback));
  if (type.kind === "number") return /id$|slot/.test(name) ? held : 2 * (held ?? fallback ?? min ?? 0) || 2;
  if (nestedAttributes(type)) return isList(held) ? [] : null;
  return TEXTS[name] ?? held;
}

/** Every input at the top, and inside each object that the configuration has. */
function inputsOf(attributes: Attributes, values, base = []) {
  return Object.entries(attributes).flatMap(([name, attribute]) => {
    if (attribute.output || attribute.like) return [];
    const [path, held, nested] = [[...base, name], valueAt(values, name), nestedAttributes(attribute.type)];
    const own = { path, other: otherValue(name, attribute, held) };
    if (!nested || held === null) return [own];
    if (attribute.type.kind === "object") return [own, ...inputsOf(nested, held, path)];
    const [step, item] = (isValues(held) ? Object.entries(held) : [...held.entries()]).at(-1);
    const whole = isValues(held) ? [{ path: [...path, step], other: null }] : [];
    return [own, ...whole, ...inputsOf(nested, item, [...path, step])];
  });
}

it.each(GUESTS)("$type does nothing that a plan with an unknown input did not announce", async ({ type, config }) => {
  const cluster = await driver({ timeScale: 0.0001 });
  const { sim } = cluster;
  Object.assign(cluster.env, asRoot(sim));
  cluster.warm = true;
  const { attributes } = await (await cluster.start()).resource(type);
  const refused = (error: unknown) => {
    if (!(error instanceof Failure) || error.message.includes("Internal error")) throw error;
  };
  let guest = await cluster.create(type, config);
  let acted = 0;
  for (const { path, other } of inputsOf(attributes, config)) {
    const server = onServer(sim, /\d+$/.exec(guest.state.id)[0]);
    let check = () => {};
    sim.requests.length = 0;
    const between = async ({ action, text }) => {
      const before = await server.config();
      if (action === "update") check = () => expectOnlyAnnounced(sim.requests, before, text);
    };
    try {
      await guest
        .apply(withValue(config, path, other), { atPlan: withValue(config, path, UNKNOWN), between })
        .catch(refused);
      check();
    } catch (error) {
      error.message = `${path.join(".")} = ${JSON.stringify(other)}: ${error.message}`;
      throw error;
    }
    if (!sim.requests.some(({ method, path: called }) => method !== "GET" && called !== "/access/ticket")) continue;
    acted++;
    const restored = await guest.apply(config).catch(refused);
    if (!restored || guest.tainted || (await onServer(sim, /\d+$/.exec(guest.state.id)[0]).config()).template) {
      guest = await cluster.create(type, config);
    }
  }
  expect(acted).toBeGreaterThan(3);
});
