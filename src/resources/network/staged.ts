/** What is staged in a node's interfaces file. The server tells it only as a diff. */

import type { Row } from "../../objects/index.ts";
import { type Api, apiPath } from "../../pve/api.ts";

export interface StagedFile {
  readonly rows: readonly Row[];
  /** Empty when nothing is staged. */
  readonly diff: string;
}

export async function stagedOn(api: Api, node: string): Promise<StagedFile> {
  const { data, changes = "" } = await api.getReply<Row[]>(apiPath`/nodes/${node}/network`);
  return { rows: data, diff: changes };
}

const HEADER = /^.(?:auto|iface|allow-\S+)\s+(\S+)/;

/** A hunk that begins inside a stanza does not name it, but the stanza that follows does, by the file's order. */
function openingOwner(lines: readonly string[], rows: readonly Row[]): string | undefined {
  const next = lines.find((line) => line[0] !== "-" && (HEADER.test(line) || /^.source/.test(line)));
  if (!next) return undefined;
  const name = HEADER.exec(next)?.[1];
  const priorities = rows.map(({ priority }) => Number(priority ?? 0));
  const wanted = name ? Number(rows.find(({ iface }) => iface === name)?.priority) - 1 : Math.max(...priorities);
  const row = rows[priorities.indexOf(wanted)];
  return row && String(row.iface);
}

/** The interfaces that the diff changes. Undefined stands for a change that cannot be placed. */
export function editedInterfaces({ diff, rows }: StagedFile): (string | undefined)[] {
  const edited = new Set<string | undefined>();
  for (const hunk of diff.split(/^@@.*\n/m).slice(1)) {
    const lines = hunk.split("\n");
    const first = openingOwner(lines, rows);
    const owners = new Map([
      ["-", first],
      ["+", first],
    ]);
    for (const line of lines) {
      const [sign, name] = [line.charAt(0), HEADER.exec(line)?.[1]];
      for (const side of owners.keys()) if (name && (sign === side || sign === " ")) owners.set(side, name);
      if (owners.has(sign) && line.slice(1).trim() !== "") edited.add(owners.get(sign));
    }
  }
  return [...edited];
}

/** Says what is staged for interfaces other than `ours`, if anything is. */
export function foreignEdits(file: StagedFile, ours: readonly string[]): string | undefined {
  const others = editedInterfaces(file).filter((name) => name === undefined || !ours.includes(name));
  return others.length > 0 ? others.map((name) => name ?? "an unnamed part of the file").join(", ") : undefined;
}
