// Asks the simulated server about guests, with a parser of its own so that the provider's cannot vouch for itself.
import type { Simulator } from "../../src/simulator/index.ts";

type Json = ReturnType<typeof JSON.parse>;

export const KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGb1hbdEWkO0xEZ6kZ8d7bSx1mOQh7mV1uKkq5sB0P1x";
export const ARCHIVE = "local:vztmpl/tiny.tar.gz";

export async function allGuests(sim: Simulator): Promise<Json[]> {
  const rows: Json[] = await sim.call("GET", "/cluster/resources", { type: "vm" });
  return rows.filter(({ vmid }) => vmid < 9000);
}

/** A guest on the server, wherever it is. */
export function onServer(sim: Simulator, vmid: number | string) {
  const row = async () => {
    const rows: Json[] = await sim.call("GET", "/cluster/resources", { type: "vm" });
    return rows.find((each) => each.vmid === Number(vmid));
  };
  const call = async (method: string, below: string, params = {}): Promise<Json> => {
    const { node, type } = await row();
    return sim.call(method, `/nodes/${node}/${type}/${vmid}${below}`, params);
  };
  return {
    row,
    call,
    config: (params = {}) => call("GET", "/config", params),
    set: (params: object) => call("PUT", "/config", params),
    status: async () => (await call("GET", "/status/current")).status,
    pending: async () => {
      const rows: Json[] = await call("GET", "/pending");
      return rows.filter((each) => "pending" in each || each.delete).map(({ key }) => key);
    },
  };
}

/** A property string's parts. The unnamed one is under `""`. */
export function parts(text: unknown): Record<string, string> {
  const split = (part: string) =>
    part.includes("=") ? [part.split("=", 1)[0], part.replace(/^[^=]*=/, "")] : ["", part];
  return text === undefined ? {} : Object.fromEntries(String(text).split(",").map(split));
}

export function keysLike(config: object, pattern: RegExp) {
  return Object.keys(config)
    .filter((key) => pattern.test(key))
    .sort();
}

export function cloudInitSlots(config: object) {
  return Object.entries(config)
    .filter(([, value]) => /cloudinit|-cidata-|serial=(cidata|config2)-/.test(String(value)))
    .map(([key]) => key);
}

/** The provider's writes since the log was last emptied, as `METHOD path`. */
export function writes(sim: Simulator) {
  return sim.requests
    .filter(({ method, path }) => method !== "GET" && path !== "/access/ticket")
    .map(({ method, path }) => `${method} ${path}`);
}

/** The writes that followed the first start, but for the one that takes Drover's note out of the description. */
export function writesAfterBoot(sim: Simulator) {
  const sent = sim.requests.filter(({ method, path }) => method !== "GET" && path !== "/access/ticket");
  const isNote = ({ params: { digest: _, ...rest } }) =>
    Object.keys(rest).join() === "description" || rest.delete === "description";
  return sent.slice(sent.findIndex(({ path }) => path.endsWith("/status/start")) + 1).filter((each) => !isNote(each));
}

export function powerCalls(sim: Simulator) {
  return writes(sim)
    .filter((call) => call.includes("/status/"))
    .map((call) => call.split("/").at(-1));
}

/** The volumes that are not the templates', on every node; by default those of both storages for disks. */
export async function volumes(sim: Simulator, storage?: string): Promise<string[]> {
  if (!storage) return [...(await volumes(sim, "local-lvm")), ...(await volumes(sim, "shared1"))];
  const nodes: Json[] = await sim.call("GET", "/nodes");
  const asked = storage === "shared1" ? [{ node: "pve" }] : nodes;
  const lists = asked.map(async ({ node }) => {
    const rows: Json[] = await sim.call("GET", `/nodes/${node}/storage/${storage}/content`);
    return rows.filter(({ volid }) => !/-9\d{3}-|tiny|snippets/.test(volid)).map(({ volid }) => `${node} ${volid}`);
  });
  return (await Promise.all(lists)).flat().sort();
}

/** Variables that log the provider in as root@pam itself. */
export function asRoot(sim: Simulator) {
  return { PROXMOX_VE_API_TOKEN: undefined, PROXMOX_VE_USERNAME: "root@pam", PROXMOX_VE_PASSWORD: sim.password };
}

/** Makes a token that has one role on each path, and gives the variable that logs in with it. */
export async function tokenWith(sim: Simulator, grants: Record<string, string>) {
  await sim.call("POST", "/access/users", { userid: "ci@pve" });
  for (const [path, roles] of Object.entries(grants))
    await sim.call("PUT", "/access/acl", { path, roles, users: "ci@pve" });
  const { value }: Json = await sim.call("POST", "/access/users/ci@pve/token/deploy", { privsep: 0 });
  return { PROXMOX_VE_API_TOKEN: `ci@pve!deploy=${value}` };
}

export async function makeTemplate(sim: Simulator, vmid: number, config: object, node = "pve", kind = "qemu") {
  await sim.call("POST", `/nodes/${node}/${kind}`, { vmid, ...config });
  await sim.call("POST", `/nodes/${node}/${kind}/${vmid}/template`);
  await sim.settle();
}

/** Acts once, just before the server answers the first request that matches as `METHOD /path`. */
export function atRequest(sim: Simulator, pattern: RegExp, act: () => void) {
  const take = sim.faults.take.bind(sim.faults);
  sim.faults.take = (request) => {
    const { method, path } = sim.requests.at(-1);
    if (pattern.test(`${method} ${path}`)) {
      sim.faults.take = take;
      act();
    }
    return take(request);
  };
}
