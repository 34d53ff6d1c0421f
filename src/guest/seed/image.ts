/** The bytes of a seed disk. */
import { encrypt } from "unixcrypt";
import type { Api } from "../../pve/api.ts";
import { buildIso } from "../../pve/cidata/iso.ts";
import { unless } from "../../pve/errors.ts";
import { UNITS } from "../../pve/formats/size.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { type Guest, guestPath, label } from "../guest.ts";
import type { Desired, Seed } from "../intent.ts";
import type { Job } from "../job.ts";
import { storedPassword } from "../password.ts";
import { configDriveFiles } from "./config-drive.ts";
import { noCloudFiles } from "./no-cloud.ts";
import { isWindows, SEED_PARTS, type Settings, seedFormat, settingsOf } from "./seed.ts";

/** LVM rounds a volume up to this, and a running disk can be copied only to one of its own size. */
const EXTENT = 4 * UNITS.M;

export async function seedImage(job: Job, desired: Desired, guest: Guest, id: string): Promise<Uint8Array> {
  const seed = desired.cloudInit?.seed ?? {};
  requireTexts(guest, seed);
  const { ciuser, cipassword, sshkeys, ciupgrade, ...anonymous } = guest.config;
  const told = seed.withoutLogin ? { ...guest, config: anonymous } : guest;
  const [settings, password] = await Promise.all([withResolver(job.api, told), passwordOf(job, desired, told)]);
  const secret = password === undefined || isWindows(guest) ? password : hashed(password, id);
  const contents = { settings, seed, password: secret, instanceId: `drover-${id}` };
  const iso =
    seedFormat(guest) === "cidata"
      ? buildIso(noCloudFiles(contents))
      : buildIso(configDriveFiles(contents), "config-2");
  return Buffer.concat([iso], Math.ceil(iso.length / EXTENT) * EXTENT);
}

/** A rollback goes by the state, which holds no write-only text. */
function requireTexts(guest: Guest, seed: Seed): void {
  if (SEED_PARTS.every((part) => seed.revisions?.[part] === undefined || seed[part] !== undefined)) return;
  const detail = "Its inline data was write-only, so Drover no longer has it.";
  throw new Problem(`The earlier seed of ${label(guest)} cannot be made again`, detail);
}

function hashed(password: string, salt: string): string {
  return /^\$(?:[156y]|2[aby])(\$.+){2}/.test(password) ? password : encrypt(password, `$6$${salt}`);
}

/** The configured password, or else the one that the guest inherited. */
async function passwordOf(job: Job, { password, cloudInit }: Desired, guest: Guest): Promise<string | undefined> {
  if (typeof password?.value === "string") return password.value;
  if (!("cipassword" in guest.config)) return undefined;
  const stored = await storedPassword(job.api, guest);
  if (stored !== undefined) return stored;
  const detail = `Proxmox shows it only to a login with VM.Config.Cloudinit on /vms/${guest.vmId}. Grant that, or set cloud_init.password.`;
  throw new Problem(`The password of ${label(guest)} cannot be read for its seed`, detail, cloudInit?.path);
}

/** Proxmox's drive falls back on the node's resolver. Its dump shows that to anyone who can see the guest. */
async function withResolver(api: Api, guest: Guest): Promise<Settings> {
  const settings = settingsOf(guest);
  const { cards, nameservers, domains } = settings;
  if (cards.length === 0 || (nameservers.length > 0 && domains.length > 0)) return settings;
  const dump = await unless(api.get<string>(guestPath(guest, "/cloudinit/dump"), { type: "network" }), "forbidden");
  const listed = (noCloud: string, configDrive: string): string[] => {
    const block = new RegExp(`^ +${noCloud}:\\n((?: +- '.*'\\n?)+)`, "m").exec(dump ?? "")?.[1];
    const line = new RegExp(`^ +${configDrive} (.*)`, "m").exec(dump ?? "")?.[1];
    return block?.match(/(?<=- ').*(?=')/g) ?? line?.split(" ") ?? [];
  };
  return {
    ...settings,
    resolver: { nameservers: listed("address", "dns_nameservers"), domains: listed("search", "dns_search") },
  };
}
