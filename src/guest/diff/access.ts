import { atLeast, type Version } from "../../pve/api.ts";
import { family, isDrive, parseOptions } from "../../pve/formats/guest-config.ts";
import { formatPath, isUnknown } from "../../schema/values.ts";
import { type Guest, optionsOf } from "../guest.ts";
import type { Desired } from "../intent.ts";
import { hasOptions, type Setting } from "../wishes.ts";
import type { Notice, Step } from "./steps.ts";

const ROOT_ONLY_KEYS = [
  ...["affinity", "amd-sev", "arch", "args", "hookscript", "hugepages", "intel-tdx", "ivshmem", "keephugepages"],
  ...["parallel", "spice_enhancements", "vmgenid"],
];
const MAPPING = "Use a resource mapping instead, which any user can be granted";

/** The alternative to a change that only `root@pam` may make, `""` if there is none, or undefined if anyone may. */
function rootOnlyVm(guest: Guest, key: string, next: string | undefined): string | undefined {
  const sides = [guest.config[key], next].flatMap((text) =>
    text === undefined ? [] : [parseOptions("qemu", key, text)],
  );
  if (ROOT_ONLY_KEYS.includes(family(key))) return "";
  if (family(key) === "hostpci") return sides.some(({ host, romfile }) => host || romfile) ? MAPPING : undefined;
  if (family(key) === "usb") return sides.some(({ host }) => host && host !== "spice") ? MAPPING : undefined;
  if (family(key) === "serial") return sides.some(({ device }) => device?.startsWith("/")) ? "Use a socket" : undefined;
  const { file, "import-from": image } = isDrive(key) ? parseOptions("qemu", key, next) : {};
  return file?.startsWith("/") || image?.startsWith("/")
    ? "Use a volume on a storage instead of a host path"
    : undefined;
}

function rootOnlyContainer(
  guest: Guest,
  key: string,
  next: string | undefined,
  privileged: boolean,
): string | undefined {
  if (key === "hookscript" || family(key) === "dev") return "";
  const now = parseOptions("lxc", key, next);
  if (isDrive(key)) return now.file?.startsWith("/") ? "Use a volume on a storage instead of a bind mount" : undefined;
  if (key !== "features") return undefined;
  const before = optionsOf(guest, key);
  const others = Object.keys({ ...before, ...now }).some((name) => name !== "nesting" && before[name] !== now[name]);
  return privileged || others ? "Keep to nesting, on an unprivileged container" : undefined;
}

function changes(steps: readonly Step[]): [string, string | undefined][] {
  return steps.flatMap((step): [string, string | undefined][] => {
    if (step.type === "remove") return step.keys.map((key) => [key, undefined]);
    if (step.type !== "write") return [];
    // What is not known yet may turn out to be no change. Apply asks again.
    const set = Object.entries(step.set).filter(([key]) => !step.unknown?.[key]);
    return [...set, ...(step.unset ?? []).map((key): [string, undefined] => [key, undefined])];
  });
}

/** The changes that the server would refuse to anyone but `root@pam`; even root's own tokens are someone else. */
export function rootOnly(desired: Desired, guest: Guest, steps: readonly Step[], user: string): Notice[] {
  if (user === "root@pam") return [];
  const exists = Object.keys(guest.config).length > 0;
  const privileged = exists && guest.config.unprivileged !== "1";
  return changes(steps).flatMap(([key, next]) => {
    const way = guest.kind === "qemu" ? rootOnlyVm(guest, key, next) : rootOnlyContainer(guest, key, next, privileged);
    if (way === undefined) return [];
    const path = desired.keys[key]?.path;
    const login = "log in as root@pam with its password";
    const detail = `Proxmox allows this change of ${key} only to root@pam itself, not to a token or another user, and Drover is logged in as ${user}. ${way ? `${way}, or ${login}.` : `Remove the change, or ${login}.`}`;
    return [{ summary: `Only root@pam can change ${path ? formatPath(path) : key}`, detail, path }];
  });
}

type Gated = Pick<Setting, "since" | "until" | "path">;

/** The settings that only some versions of Proxmox have. */
export function versioned(desired: Desired): Gated[] {
  return [...Object.values(desired.keys), ...(desired.ha?.group ? [desired.ha.group] : [])]
    .flatMap((wish): (Gated & { value?: unknown })[] =>
      hasOptions(wish) ? [wish, ...Object.values(wish.options)] : [wish],
    )
    .filter(({ since, until, value }) => (since ?? until) !== undefined && value !== null && !isUnknown(value));
}

export function unsupported(settings: readonly Gated[], version: Version): Notice[] {
  return settings.flatMap(({ since, until, path }) => {
    const name = formatPath(path ?? []);
    const detail = `This server runs ${version.text}.`;
    if (since && !atLeast(version, since)) {
      return [
        { summary: `${name} needs Proxmox VE ${since}`, detail: `${detail} Remove it, or upgrade the server.`, path },
      ];
    }
    const gone = until !== undefined && atLeast(version, until);
    return gone ? [{ summary: `${name} is gone since Proxmox VE ${until}`, detail: `${detail} Remove it.`, path }] : [];
  });
}
