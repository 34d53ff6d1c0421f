// The tests. All share one configuration, which is applied as first written and then as edited.
import assert from "node:assert/strict";
import type { Engine } from "./engine.ts";
import type { Target } from "./options.ts";
import { MARK } from "./range.ts";
import type { Json, Server } from "./server.ts";

export interface Scene extends Target {
  /** This test's own VMIDs. */
  readonly id: number;
  readonly secondId: number;
  readonly edited: boolean;
  readonly server: Server;
  readonly engine: Engine;
}

export interface Case {
  readonly name: string;
  /** Why it cannot run, given the content types of the storages for disks and for files. */
  lacks?(target: Target, content: { disks: string[]; files: string[] }): string | false;
  configuration(scene: Scene): string;
  /** Asks the server whether it holds what the configuration says. */
  check(scene: Scene): Promise<void>;
  /** Changes the server by hand, in a way that an apply must undo. */
  disturb?(scene: Scene): Promise<void>;
}

export const IDS_FOR_EACH = 2;

const quoted = JSON.stringify;
const pathOf = ({ node, id }: Scene, kind = "qemu"): string => `/nodes/${node}/${kind}/${id}`;
const configOf = (scene: Scene, kind?: string): Promise<Json> => scene.server.get(`${pathOf(scene, kind)}/config`);
const volumeOf = (drive: string): string | undefined => drive.split(",")[0];
const sizeOf = (drive: string): string | undefined => /size=(\w+)/.exec(drive)?.[1];

async function statusOf(scene: Scene, kind?: string): Promise<string> {
  return (await scene.server.get(`${pathOf(scene, kind)}/status/current`)).status;
}

async function stored({ server, node }: Scene, storage: string): Promise<Json[]> {
  return server.get(`/nodes/${node}/storage/${storage}/content`);
}

/** A guest with no system ignores a request to shut down, so none is given long. */
function guest(type: string, name: string, { id, node }: Scene, body: string): string {
  return `resource "proxmox_${type}" "${name}" {
    name             = "${MARK}${name}"
    vm_id            = ${id}
    node             = ${quoted(node)}
    shutdown_timeout = "5s"
    ${body}
  }`;
}

const vm: Case = {
  name: "vm",
  configuration(scene) {
    const { edited, storage, bridge } = scene;
    const disk = (size: string): string => `{ storage = ${quoted(storage)}, size = "${size}" }`;
    const body = `
      memory   = "${edited ? 384 : 256}M"
      ${edited ? "" : 'description = "Grüße, 100% & more\\nA second line"'}
      disks    = { scsi0 = ${disk(edited ? "2G" : "1G")}${edited ? `, scsi1 = ${disk("1G")}` : ""} }
      networks = { ${bridge ? `net0 = { bridge = ${quoted(bridge)}, connected = ${!edited} }` : ""} }`;
    return guest("vm", "vm", scene, body);
  },
  async check(scene) {
    const { edited, bridge, engine } = scene;
    const { memory, description, scsi0, scsi1, net0 } = await configOf(scene);
    assert.equal(Number(memory), edited ? 384 : 256);
    assert.equal(description?.trim(), edited ? undefined : "Grüße, 100% & more\nA second line");
    assert.deepEqual([scsi0, scsi1].map(sizeOf), edited ? ["2G", "1G"] : ["1G", undefined]);
    assert.equal(await statusOf(scene), "running");
    const pending: Json[] = await scene.server.get(`${pathOf(scene)}/pending`);
    assert.deepEqual(
      pending.filter((row) => "pending" in row || row.delete),
      [],
    );
    if (!bridge) return;
    assert.ok(
      net0.toLowerCase().includes(engine.attributes("proxmox_vm", "vm").interfaces.net0.mac.toLowerCase()),
      net0,
    );
    assert.equal(net0.includes("link_down=1"), edited);
  },
  async disturb(scene) {
    await scene.server.perform("POST", `${pathOf(scene)}/status/stop`);
    await scene.server.perform("PUT", `${pathOf(scene)}/config`, { memory: 128 });
  },
};

const clone: Case = {
  name: "clone",
  lacks: ({ template, bridge }, { files }) =>
    !template || !bridge
      ? "it needs --template and --bridge"
      : !files.includes("import") && "--file-storage takes no import",
  configuration(scene) {
    const { edited, template, storage, fileStorage, bridge } = scene;
    const body = `
      clone      = { vm_id = ${template}, storage = ${quoted(storage)} }
      agent      = { enabled = true }
      cpu        = { cores = ${edited ? 2 : 1} }
      networks   = { net0 = { bridge = ${quoted(bridge)}, ipv4 = "dhcp" } }
      cloud_init = { user_data = "#cloud-config\\ntimezone: UTC\\n", iso_storage = ${quoted(fileStorage)} }
      wait_for   = { ipv4 = true, cloud_init = true }`;
    return guest("vm", "clone", scene, body);
  },
  async check(scene) {
    const ask = async (what: string): Promise<Json> =>
      (await scene.server.get(`${pathOf(scene)}/agent/${what}`)).result;
    assert.equal(Number((await configOf(scene)).cores ?? 1), scene.edited ? 2 : 1);
    // The guest can have its name only from the seed, so cloud-init has read that.
    assert.equal((await ask("get-host-name"))["host-name"].split(".")[0], `${MARK}clone`);
    const address = scene.engine.attributes("proxmox_vm", "clone").ipv4_address;
    const cards: Json[] = await ask("network-get-interfaces");
    const held = cards.flatMap((card) => card["ip-addresses"] ?? []).map((each) => each["ip-address"]);
    assert.ok(held.includes(address), `The guest has ${held.join(", ")}, and the state ${address}.`);
  },
};

const container: Case = {
  name: "container",
  lacks: ({ archive }, { disks }) =>
    !archive ? "it needs --archive" : !disks.includes("rootdir") && "--storage takes no containers",
  configuration(scene) {
    const { edited, archive, storage, bridge } = scene;
    const body = `
      image     = ${quoted(archive)}
      memory    = "${edited ? 384 : 256}M"
      root_disk = { storage = ${quoted(storage)}, size = "${edited ? 3 : 2}G" }
      networks  = { ${bridge ? `net0 = { bridge = ${quoted(bridge)}, ipv4 = "dhcp" }` : ""} }`;
    return guest("container", "container", scene, body);
  },
  async check(scene) {
    const { hostname, memory, rootfs } = await configOf(scene, "lxc");
    assert.deepEqual([Number(memory), sizeOf(rootfs)], scene.edited ? [384, "3G"] : [256, "2G"]);
    assert.deepEqual([hostname, await statusOf(scene, "lxc")], [`${MARK}container`, "running"]);
  },
  disturb: (scene) => scene.server.perform("PUT", `${pathOf(scene, "lxc")}/config`, { memory: 512 }),
};

const volume: Case = {
  name: "volume",
  configuration(scene) {
    const body = `
      power = "stopped"
      disks = { ${scene.edited ? "" : "scsi1 = { volume = proxmox_volume.volume.id }"} }`;
    return `${guest("vm", "volume", scene, body)}
      resource "proxmox_volume" "volume" {
        node        = ${quoted(scene.node)}
        storage     = ${quoted(scene.storage)}
        owner_vm_id = ${scene.secondId}
        size        = "1G"
      }`;
  },
  async check(scene) {
    const { id } = scene.engine.attributes("proxmox_volume", "volume");
    const { scsi1 } = await configOf(scene);
    assert.equal(scsi1 && volumeOf(scsi1), scene.edited ? undefined : id);
    assert.equal((await stored(scene, scene.storage)).find(({ volid }) => volid === id)?.size, 2 ** 30);
  },
};

const image: Case = {
  name: "image",
  lacks: (_, { files }) => !files.includes("import") && "--file-storage takes no import content",
  configuration(scene) {
    const { id, node, storage, fileStorage, edited, engine } = scene;
    engine.write("disk.raw", Buffer.alloc(4 * 2 ** 20, "drover"));
    const body = `
      power = "stopped"
      disks = { scsi0 = { storage = ${quoted(storage)}, image = proxmox_image.image.id, size = "${edited ? 2 : 1}G" } }`;
    return `${guest("vm", "image", scene, body)}
      resource "proxmox_image" "image" {
        node      = ${quoted(node)}
        storage   = ${quoted(fileStorage)}
        path      = "disk.raw"
        file_name = "drover-${id}-test.raw"
      }`;
  },
  async check(scene) {
    const wanted = `${scene.fileStorage}:import/drover-${scene.id}-test.raw`;
    assert.equal((await stored(scene, scene.fileStorage)).find(({ volid }) => volid === wanted)?.size, 4 * 2 ** 20);
    assert.equal(sizeOf((await configOf(scene)).scsi0), scene.edited ? "2G" : "1G");
  },
};

const cloudInit: Case = {
  name: "cloud-init",
  lacks: (_, { files }) => !files.includes("import") && "--file-storage takes no import",
  configuration(scene) {
    const userData = `#cloud-config\ntimezone: ${scene.edited ? "Europe/Vienna" : "UTC"}\n`;
    const body = `
      power      = "stopped"
      cloud_init = { user = "ops", user_data = ${quoted(userData)}, storage = ${quoted(scene.storage)}, iso_storage = ${quoted(scene.fileStorage)} }`;
    return guest("vm", "cloud-init", scene, body);
  },
  async check(scene) {
    const volumes = Object.entries(await configOf(scene)).filter(([, text]) =>
      `${text}`.includes(`-${scene.id}-disk-`),
    );
    assert.deepEqual(
      volumes.map(([, text]) => /serial=cidata-/.test(`${text}`)),
      [true],
    );
    const uploads = (await stored(scene, scene.fileStorage)).filter(({ volid }) =>
      volid.includes(`/drover-${scene.id}-`),
    );
    assert.deepEqual(uploads, []);
  },
};

export const CASES: readonly Case[] = [vm, clone, container, volume, image, cloudInit];
