/** What a guest's config needs of the node that it is on, whoever wrote that config. */
import { storageOf } from "../../pve/formats/guest-config.ts";
import { keyPrefix } from "../../pve/formats/keys.ts";
import { UNITS } from "../../pve/formats/size.ts";
import { cardsOf, driveAt, drivesOf, type Guest, optionsOf } from "../guest.ts";
import type { Desired } from "../intent.ts";
import { driveText } from "../wishes.ts";
import type { MappingKind } from "./hardware.ts";
import { diskContent } from "./inventory.ts";
import type { Need } from "./need.ts";
import { pathOf } from "./preflight.ts";

const MAPPING_KINDS: Readonly<Record<string, MappingKind>> = { hostpci: "pci", usb: "usb", virtiofs: "dir" };

/** The mapping that a key names, if it names one. */
export function mappingAt(guest: Guest, key: string): { kind: MappingKind; id: string } | undefined {
  const kind = guest.kind === "qemu" ? MAPPING_KINDS[keyPrefix(key)] : undefined;
  const id = kind && optionsOf(guest, key)[kind === "dir" ? "dirid" : "mapping"];
  return kind && id ? { kind, id } : undefined;
}

/** A need, with the keys that it follows from. */
export type KeyNeed = Need & { readonly keys: readonly string[] };

/** What a start of the guest takes. */
export function needsToRun(guest: Guest, desired?: Desired): KeyNeed[] {
  const needs: KeyNeed[] = [];
  const at = (key: string, option: string) => ({ keys: [key], path: pathOf(desired, key, option) });
  for (const [key, { media, storage, volume }] of drivesOf(guest)) {
    if (storage === undefined) continue;
    if (media === "cdrom") needs.push({ type: "file", id: volume, ...at(key, "file") });
    else needs.push({ type: "storage", id: storage, content: diskContent(guest.kind), ...at(key, "storage") });
  }
  for (const { slot } of cardsOf(guest)) {
    const { bridge, model = "virtio", mtu } = optionsOf(guest, slot);
    if (bridge) needs.push({ type: "bridge", id: bridge, ...at(slot, "bridge") });
    if (bridge && model === "virtio" && Number(mtu) > 1)
      needs.push({ type: "mtu", id: bridge, mtu: Number(mtu), ...at(slot, "mtu") });
  }
  for (const key of Object.keys(guest.config)) {
    const mapping = mappingAt(guest, key);
    if (mapping) needs.push({ type: "mapping", ...mapping, ...at(key, mapping.kind === "dir" ? "dirid" : "mapping") });
  }
  const { hookscript, cores = 1, sockets = 1 } = guest.config;
  if (hookscript && storageOf(hookscript)) needs.push({ type: "file", id: hookscript, ...at("hookscript", "") });
  if (guest.kind === "lxc") return needs;
  const readsSnippets = drivesOf(guest).some(([, { media }]) => media === "cloudinit");
  for (const [part, volume] of Object.entries(readsSnippets ? optionsOf(guest, "cicustom") : {})) {
    if (storageOf(volume)) needs.push({ type: "file", id: volume, ...at("cicustom", part) });
  }
  const path = (desired?.keys.cores ?? desired?.keys.sockets)?.path;
  const count = Number(cores) * Number(sockets);
  return [...needs, { type: "cpus", id: "", count, keys: ["cores", "sockets"], path }];
}

/** The space that the guest's own disks will take, beyond what `present` has on the same storages. */
export function roomNeeds(future: Guest, present: Guest | undefined, desired?: Desired): Need[] {
  const needs = new Map<string, Need & { bytes: number }>();
  for (const [key, { media, storage, volume, owner, bytes = 0 }] of drivesOf(future)) {
    const allocated = Number(/:([\d.]+)$/.exec(volume)?.[1]) * UNITS.G;
    const own = !Number.isNaN(allocated) || (owner === future.vmId && !driveText(desired?.keys[key], "volume"));
    if (media !== "disk" || storage === undefined || !own) continue;
    const size = Math.max(allocated || bytes, Number(driveText(desired?.keys[key], "size") ?? 0));
    const before = present && driveAt(present, key);
    const more = size - (before?.storage === storage ? (before.bytes ?? size) : 0);
    const sum = (needs.get(storage)?.bytes ?? 0) + more;
    if (more > 0) needs.set(storage, { type: "room", id: storage, bytes: sum, path: pathOf(desired, key, "size") });
  }
  return [...needs.values()];
}
