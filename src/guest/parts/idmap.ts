import type { Api } from "../../pve/api.ts";
import type { Shell } from "../../pve/ssh/shell.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { atApply } from "../../schema/planned.ts";
import { equal, isUnknown, type Path, type Unknown } from "../../schema/values.ts";
import { guestPath, type Location } from "../guest.ts";
import type { Part } from "./part.ts";

export interface IdmapWish {
  /** Such as `u 0 100000 65536`. */
  readonly lines: readonly string[] | Unknown;
  readonly path?: Path;
}

/** A container's `lxc.idmap` lines. */
export const idmap: Part<IdmapWish, readonly string[]> = {
  read,
  settings: () => [],
  claims: ({ lines }) => (isUnknown(lines) || lines.length > 0 ? [] : undefined),
  diff({ lines, path } = { lines: [] }, have = []) {
    if (equal(lines, have)) return undefined;
    return {
      uncertain: isUnknown(lines),
      offline: "changing its ID maps",
      needsShell: "The API cannot write a container's ID maps.",
      path,
      perform: (api, shell, at) => write(api, shell, at, atApply(lines)),
    };
  },
};

/** The list of pending changes leaves out the raw `lxc.*` lines, so they take a request of their own. */
async function read(api: Api, at: Location): Promise<string[]> {
  const { lxc = [] } = await api.get<{ lxc?: readonly (readonly string[])[] }>(guestPath(at, "/config"));
  return lxc.flatMap(([key, value = ""]) => (key === "lxc.idmap" ? [value.trim().replace(/\s+/g, " ")] : []));
}

/** Replaces the ID maps in one pass over the container's file, and leaves its snapshots' sections alone. */
async function write(api: Api, shell: Shell, at: Location, lines: readonly string[]): Promise<string[]> {
  const bad = lines.find((line) => !/^[ug] \d+ \d+ \d+$/.test(line));
  if (bad !== undefined) throw new Problem(`${JSON.stringify(bad)} is not an ID map`);
  const added = lines.map((line) => `\\nlxc.idmap: ${line}`).join("");
  const script = `0,/^\\[/{/^lxc\\.idmap *[:=]/d;s/^rootfs:.*/&${added}/}`;
  await shell.run(api, at.node, ["sed", "-i", script, `/etc/pve/lxc/${at.vmId}.conf`], { sudo: true });
  return read(api, at);
}
