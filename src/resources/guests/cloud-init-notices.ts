/** What a plan says of the data that cloud-init will read. */
import type { Difference, DiffInput, Notice } from "../../guest/diff/steps.ts";
import { type Effect, hasEffect } from "../../guest/effects.ts";
import { driveAt, drivesOf, type Guest, label, optionsOf } from "../../guest/guest.ts";
import { isSeed, isSeedIso, seedFormat, seedsOf } from "../../guest/seed/seed.ts";
import { spentSeeds } from "../../guest/seed/volumes.ts";
import { parseOptions } from "../../pve/formats/guest-config.ts";
import { isCloudInitKey, keyPrefix } from "../../pve/formats/keys.ts";

const NEW_INSTANCE =
  "It then counts as a new instance: cloud-init repeats its first-boot steps, and replaces the SSH host keys.";

/** For an update. */
export function instanceNotices(input: DiffInput, difference: Difference, effects: readonly Effect[]): Notice[] {
  const { desired, guest, data } = input;
  const path = desired.cloudInit?.path;
  const notices: Notice[] = [];
  const say = (summary: string, detail: string): number => notices.push({ summary, detail, path });
  const seed = difference.steps.find((step) => step.type === "seed");
  const waits = seed && difference.deferred.includes(seed.key);
  const next = waits ? "when Proxmox next starts it" : "at its next boot";
  const when = hasEffect(effects, "restart", "start") ? "when this apply boots it" : next;
  if (difference.addsCloudInit) {
    say(
      `${label(guest)} needs cloud-init inside the guest`,
      `It gains a cloud-init drive. Addresses, users and keys take effect only if cloud-init is installed inside the guest, ${next}. ${NEW_INSTANCE}`,
    );
  } else if ((difference.cloudInit && desired.cloudInit) || renewsInstance(input, difference)) {
    const detail = `cloud-init reads its data only when the guest boots. ${NEW_INSTANCE}`;
    say(`The cloud-init changes reach ${label(guest)} ${when}`, detail);
  } else if (seed?.cause === "loss") {
    const detail = `${data.lostSeed} was deleted, and the VM cannot start without it. The instance ID stays.`;
    say(`The cloud-init seed of ${label(guest)} will be made again`, detail);
  } else if (seed) {
    const isIso = drivesOf(guest).some(([, { volume }]) => isSeedIso(volume));
    const why = isIso ? "It is an ISO that any user of its storage can read, and becomes a disk of the VM. " : "";
    const windows = isIso && seedFormat(guest) === "config2";
    const first = windows ? " Cloudbase-Init passed over the ISO unless told otherwise, and will read the disk." : "";
    say(`The cloud-init seed of ${label(guest)} will move to ${seed.key}`, `${why}The instance ID stays.${first}`);
  }
  const spent = spentSeeds(guest, data);
  if (spent.length > 0) say(`An old cloud-init seed of ${label(guest)} will be deleted`, `${spent.join(", ")}.`);
  return [...notices, ...lossNotices(input, difference)];
}

/** Proxmox derives the instance ID from the files on its drive, which also hold the name and the cards' MACs. */
function renewsInstance({ guest }: DiffInput, { keys, steps }: Difference): boolean {
  const custom = optionsOf(guest, "cicustom");
  const write = steps.findLast((step) => step.type === "write");
  const drives = drivesOf(guest).filter(([key, { media }]) => media === "cloudinit" && !keys.includes(key));
  const macChanges = (key: string): boolean =>
    parseOptions("qemu", key, write?.set[key]).macaddr !== optionsOf(guest, key).macaddr;
  const counts = (key: string): boolean => {
    if (key === "name") return !custom.user;
    if (keyPrefix(key) !== "net") return isCloudInitKey(key);
    return !custom.network && key.replace("net", "ipconfig") in guest.config && macChanges(key);
  };
  return drives.length > 0 && !custom.meta && keys.some(counts);
}

/** What the guest, or the template that it is cloned from, has and cloud-init will not get. */
export function lossNotices(input: DiffInput, difference: Difference): Notice[] {
  const { desired, guest, fresh, owned } = input;
  const { cloudInit } = desired;
  const notices: Notice[] = [];
  const say = (summary: string, detail: string): number => notices.push({ summary, detail, path: cloudInit?.path });
  const made = difference.steps.some(({ type }) => type === "seed");
  const first = fresh || seedsOf(guest).length === 0;
  const snippets = owned.cicustom ? [] : Object.values(optionsOf(guest, "cicustom"));
  if (made && first && snippets.length > 0) {
    say(
      `Inline data puts the snippets of ${label(guest)} out of use`,
      `Proxmox's API cannot read ${snippets.join(", ")}. Copy what is needed into user_data, vendor_data or network_config.`,
    );
  }
  if (made && hasVendorData(input) && seedFormat(withOsType(guest, difference)) === "config2") {
    say(`Windows will ignore the vendor data of ${label(guest)}`, "Cloudbase-Init reads none. Move it to user_data.");
  }
  const [dropped] = seedsOf(guest).filter(([key]) => difference.keys.includes(key));
  // Drover has never set up this guest's cloud-init, so the data is in no configuration that it has seen.
  if (!fresh && dropped && !made && cloudInit && input.data.cloudInitSlot === undefined) {
    say(
      `${label(guest)} will lose its inline cloud-init data`,
      `${dropped[1].volume} holds the old settings too, and cannot be read back, so it is deleted. To keep the data, write it in cloud_init.`,
    );
  }
  const inherited = fresh && Object.keys(guest.config).some((key) => isSeed(driveAt(guest, key)));
  if (inherited && cloudInit !== undefined && !cloudInit?.seed) {
    say(
      `${label(guest)} will not have the inline cloud-init data of its source`,
      "It cannot be read back, and may hold secrets, so only the clone's settings reach it. Repeat it in cloud_init if the clone needs it.",
    );
  }
  return notices;
}

function hasVendorData({ desired: { cloudInit } }: DiffInput): boolean {
  return (cloudInit?.seed?.vendorData ?? cloudInit?.seed?.revisions?.vendorData) !== undefined;
}

function withOsType(guest: Guest, { steps }: Difference): Guest {
  const written = steps.map((step) => (step.type === "write" ? step.set : {}));
  return { ...guest, config: Object.assign({}, guest.config, ...written) };
}
