// Boots a real guest with the seed, cards and UUID that Drover gave a simulated VM.
import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Simulator } from "../../src/simulator/index.ts";
import { cleanUp, scratchFolder } from "../support/cleanup.ts";
import { keysLike, onServer, parts } from "../support/guests.ts";
import { seedOf } from "../support/seeds.ts";

const SCRIPT = join(import.meta.dirname, "build-image.sh");
const CACHE = process.env.DROVER_CACHE_DIR ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "drover");
const IMAGE = join(CACHE, "real-guest", createHash("sha256").update(readFileSync(SCRIPT)).digest("hex").slice(0, 12));

const KERNEL_OPTIONS = "root=LABEL=root rw console=ttyS0 quiet mitigations=off systemd.ssh_auto=no";

/** Builds the image, once for each version of its script. */
export function buildImage(): void {
  if (!existsSync(join(IMAGE, "root.img"))) execFileSync("sh", [SCRIPT, IMAGE], { stdio: "inherit" });
}

/** A disk that starts as a copy of another, or of the image. */
export function diskFrom(base?: string): string {
  const disk = join(scratchFolder(), "disk.qcow2");
  const backing = base ? ["-F", "qcow2", "-b", base] : ["-F", "raw", "-b", join(IMAGE, "root.img")];
  execFileSync("qemu-img", ["create", "-q", "-f", "qcow2", ...backing, disk]);
  return disk;
}

/** As Proxmox attaches a disk under `virtio-scsi-single`. */
function scsiDisk(slot: string, drive: string, more = ""): string[] {
  const device = `scsi-hd,bus=${slot}-hw.0,channel=0,scsi-id=0,lun=${slot.slice("scsi".length)},drive=${slot}${more}`;
  return ["-device", `virtio-scsi-pci,id=${slot}-hw`, "-drive", `if=none,id=${slot},${drive}`, "-device", device];
}

/** Each card has QEMU's own DHCP server, and no way out. */
export async function boot(sim: Simulator, vmid: number, disk: string) {
  const [config, seed, folder] = [await onServer(sim, vmid).config(), await seedOf(sim, vmid), scratchFolder()];
  const [seedFile, consoleFile] = [join(folder, "seed.raw"), join(folder, "console.log")];
  writeFileSync(seedFile, seed.bytes);
  writeFileSync(consoleFile, "");
  const cards = keysLike(config, /^net\d/).flatMap((slot) => [
    ...["-netdev", `user,id=${slot},restrict=on,ipv6=off`],
    ...["-device", `virtio-net-pci,netdev=${slot},mac=${parts(config[slot]).virtio},romfile=`],
  ]);
  const options = [
    ...["-nodefaults", "-display", "none", "-accel", "tcg", "-m", "768", "-qmp", "stdio"],
    ...["-kernel", join(IMAGE, "vmlinuz"), "-initrd", join(IMAGE, "initrd.img")],
    ...["-append", KERNEL_OPTIONS, "-serial", `file:${consoleFile}`],
    ...["-smbios", `type=1,uuid=${parts(config.smbios1).uuid}`, "-device", "virtio-rng-pci"],
    ...scsiDisk("scsi0", `file=${disk},format=qcow2,cache=unsafe`),
    ...scsiDisk(seed.slot, `file=${seedFile},format=raw`, `,serial=${seed.serial}`),
    ...cards,
  ];
  const qemu = spawn("qemu-system-x86_64", options, { stdio: ["pipe", "pipe", "inherit"] });
  cleanUp(() => void qemu.kill());
  const said = () => readFileSync(consoleFile, "utf8").replaceAll("\r", "");
  const off = once(qemu, "exit").then(([code]) =>
    code === 0 ? said() : Promise.reject(new Error(`QEMU failed:\n${said()}`)),
  );
  const lines = createInterface({ input: qemu.stdout })[Symbol.asyncIterator]();
  const ask = async (execute: string): Promise<unknown> => {
    qemu.stdin.write(`${JSON.stringify({ execute })}\n`);
    for (;;) {
      const reply = JSON.parse((await lines.next()).value);
      if (reply.error) throw new Error(reply.error.desc);
      if ("return" in reply) return reply.return;
    }
  };
  await ask("qmp_capabilities");
  const writtenToSeed = async () => {
    const drives = (await ask("query-blockstats")) as { device: string; stats: { wr_bytes: number } }[];
    return drives.find(({ device }) => device === seed.slot)?.stats.wr_bytes;
  };
  return { said, off, ask, writtenToSeed, isOn: () => qemu.exitCode === null };
}
