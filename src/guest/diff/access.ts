import { atLeast, type Version } from "../../pve/api.ts";
import { factsOf } from "../../pve/formats/keys.ts";
import { formatPath, isUnknown } from "../../schema/values.ts";
import type { Guest } from "../guest.ts";
import type { Desired } from "../intent.ts";
import { partSettings } from "../parts/index.ts";
import { hasOptions, type Setting } from "../wishes.ts";
import { keyChange } from "./hotplug.ts";
import type { Notice, Step } from "./steps.ts";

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
  return changes(steps).flatMap(([key, next]) => {
    const { rootOnly: rule } = factsOf(guest.kind, key);
    const verdict = typeof rule === "boolean" ? rule : rule(keyChange(guest, guest.config, key, next));
    if (!verdict) return [];
    const way = verdict === true ? "Remove the change" : verdict;
    const path = desired.keys[key]?.path;
    const login = "log in as root@pam with its password";
    const detail = `Proxmox allows this change of ${key} only to root@pam itself, not to a token or another user, and Drover is logged in as ${user}. ${way}, or ${login}.`;
    return [{ summary: `Only root@pam can change ${path ? formatPath(path) : key}`, detail, path }];
  });
}

type Gated = Pick<Setting, "since" | "until" | "path">;

/** The settings that only some versions of Proxmox have. */
export function versioned(desired: Desired): Gated[] {
  return [...Object.values(desired.keys), ...partSettings(desired.parts)]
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
