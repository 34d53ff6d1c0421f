/** The guest as it will be, and the refusals that concern that and not any one key. */
import { keyPrefix } from "../../pve/formats/keys.ts";
import { hotplugFeatures } from "../../pve/formats/vm-keys.ts";
import { mayBe, surely } from "../../schema/planned.ts";
import { isUnknown, UNKNOWN, type Unknown } from "../../schema/values.ts";
import { driveAt, type Guest, label, optionsOf, reportsAddresses } from "../guest.ts";
import { hasOptions, wishedBootOrder } from "../wishes.ts";
import { type DiffInput, type Draft, draftedGuest, type Step } from "./steps.ts";

/** The value that a key will have once the draft is carried out. */
function outcome(guest: Guest, draft: Draft, key: string): string | Unknown | undefined {
  return key in draft.unknown ? UNKNOWN : draftedGuest(guest, draft).config[key];
}

/** A wait that cannot end would otherwise fail only after the guest has been made. */
export function checkWait({ desired: { power, open }, policy: { wait }, guest, fresh }: DiffInput, draft: Draft): void {
  if (!wait?.required || open?.length) return;
  const missing = (wait.cards ?? []).filter((slot) => outcome(guest, draft, slot) === undefined);
  if (missing.length > 0) {
    const detail = `${label(guest)} will have no ${missing.join(" or ")}. Add the card, or do not wait for it.`;
    draft.refuse("The wait names a missing card", detail, wait.path && [...wait.path, "networks"]);
  }
  const agent = outcome(guest, draft, "agent");
  const silent = !isUnknown(agent) && !reportsAddresses({ ...guest, config: agent ? { agent } : {} });
  if (fresh && surely(power, "running") && silent && (wait.families.length > 0 || wait.cloudInit))
    draft.refuse(`${label(guest)} has no guest agent to wait for`, "Enable the agent, or remove the wait.", wait.path);
}

export function checkBootOrder({ desired, guest }: DiffInput, draft: Draft): void {
  const wish = desired.keys.boot;
  const missing = (wishedBootOrder(desired.keys) ?? []).filter(
    (key) => key !== "" && outcome(guest, draft, key) === undefined,
  );
  // The server checks the order only when an update writes it, and takes a removed device out of it.
  const matters = "boot" in draft.set || missing.some((key) => key in guest.config);
  const tentative = wish && !hasOptions(wish) && wish.tentative;
  if (missing.length === 0 || !matters || tentative || desired.open?.length) return;
  const detail = `${label(guest)} will have no ${missing.join(" or ")}. Take it out of the boot order, or add the device.`;
  draft.refuse("The boot order names a missing device", detail, wish?.path);
}

/** Something that the server takes into a VM's config, and then cannot start with on any node. */
export interface StartFault {
  /** The keys that it follows from, the likeliest culprit first. */
  readonly keys: readonly string[];
  readonly detail: string;
}

export function startFaults(guest: Guest): StartFault[] {
  if (guest.kind !== "qemu") return [];
  const { cores = 1, sockets = 1, vcpus, machine = "", arch } = guest.config;
  const faults = memoryFaults(guest);
  const most = Number(cores) * Number(sockets);
  if (Number(vcpus) > most) {
    const detail = `${vcpus} cores are to be plugged in, and it has ${most}. Lower the first, or raise the cores or sockets.`;
    faults.push({ keys: ["vcpus", "cores", "sockets"], detail });
  }
  for (const key of machine.includes("q35") || arch === "aarch64" ? [] : Object.keys(guest.config)) {
    if (keyPrefix(key) !== "hostpci" || optionsOf(guest, key).pcie !== "1") continue;
    const detail = `${key} is to use PCI Express, which only a q35 machine has. Set the machine to q35, or turn pcie off.`;
    faults.push({ keys: [key, "machine"], detail });
  }
  return faults;
}

/** In MiB: what a VM with memory hot-plug has built in. The rest is modules, whose size doubles after every 32. */
const STATIC_MEMORY = 1024;

function memoryFaults(guest: Guest): StartFault[] {
  const { hotplug, numa = "0", hugepages } = guest.config;
  const faults: StartFault[] = [];
  if (hugepages && numa === "0")
    faults.push({ keys: ["hugepages", "numa"], detail: "Huge pages need NUMA. Turn NUMA on, or do without them." });
  if (!hotplugFeatures(hotplug).includes("memory")) return faults;
  const without = "or take memory out of the hot-plug features.";
  if (numa === "0")
    return [...faults, { keys: ["hotplug", "numa"], detail: `Memory hot-plug needs NUMA. Turn NUMA on, ${without}` }];
  const wanted = Number(/^(?:current=)?(\d+)/.exec(guest.config.memory ?? "512")?.[1] ?? STATIC_MEMORY);
  let size = STATIC_MEMORY;
  for (let modules = 0; size < wanted; modules++) size += 512 * 2 ** Math.floor(modules / 32);
  if (size === wanted || hugepages) return faults;
  const detail = `With memory hot-plug, it has ${STATIC_MEMORY} MiB and whole modules, which do not make ${wanted} MiB. Give it ${size} MiB, ${without}`;
  return [...faults, { keys: ["memory", "hotplug"], detail }];
}

/** Refuses a change that a restart would leave the VM down with. */
export function checkStartable({ desired, guest }: DiffInput, draft: Draft): void {
  const runs = surely(desired.power, "running") || (guest.running && surely(desired.power, "unmanaged"));
  if (!runs || mayBe(desired.template, true)) return;
  for (const { keys, detail } of startFaults(draftedGuest(guest, draft))) {
    const touched = keys.some((key) => key in draft.set || draft.unset.includes(key));
    if (!touched || keys.some((key) => key in draft.unknown)) continue;
    draft.refuse(`${label(guest)} could not start`, detail, keys.map((key) => desired.keys[key]?.path).find(Boolean));
  }
}

/** A drive's text with its volume on another storage. The volume's name is not foreseen. */
export function onStorage(text: string, storage: string): string {
  return text.replace(/^((?:file=|volume=)?)[a-z][\w.-]*:/i, `$1${storage}:`);
}

/** A write that keeps a disk names it on the storage that it had before any move. */
function rewritten(guest: Guest, key: string, text: string): string {
  const [now, next] = [driveAt(guest, key), driveAt({ ...guest, config: { [key]: text } }, key)];
  const kept =
    now?.media === "disk" && now.owner === guest.vmId && now.volume.split(":")[1] === next?.volume.split(":")[1];
  return kept && now.storage ? onStorage(text, now.storage) : text;
}

/** The guest once the steps are taken, as far as they are known. A disk that is yet to be made reads as its request. */
export function guestAfter(guest: Guest, steps: readonly Step[]): Guest {
  const config = { ...guest.config };
  let unused = 0;
  for (const step of steps) {
    if (step.type === "remove") {
      for (const key of step.keys) {
        const drive = driveAt(guest, key);
        const kept = !step.destroy && drive?.media === "disk" && drive.owner === guest.vmId;
        while (kept && `unused${unused}` in config) unused++;
        if (kept) config[`unused${unused}`] = drive.volume;
        delete config[key];
      }
    } else if (step.type === "write") {
      for (const [key, text] of Object.entries(step.set)) config[key] = rewritten({ ...guest, config }, key, text);
      for (const key of step.unset ?? []) delete config[key];
    } else if (step.type === "seed") {
      if (driveAt(guest, step.key)?.media !== "seed") delete config[step.key];
      else if (!isUnknown(step.storage)) config[step.key] = onStorage(config[step.key] ?? "", step.storage);
    } else if (step.type === "move" && !isUnknown(step.storage)) {
      config[step.key] = onStorage(config[step.key] ?? "", step.storage);
    }
  }
  return { ...guest, config };
}

/** The keys of which the steps leave something open. */
export function unknownKeys(steps: readonly Step[]): string[] {
  return steps.flatMap((step) => {
    if (step.type === "move") return isUnknown(step.storage) ? [step.key] : [];
    return step.type === "write" ? Object.keys(step.unknown ?? {}) : [];
  });
}
