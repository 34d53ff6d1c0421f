/** A container's ID maps: its own, and those of its mounts. Both are written alike, though Proxmox spells them differently. */
import { amend } from "../../../../guest/intent.ts";
import { type Codec, textList } from "../../../../schema/attributes.ts";
import { equal, isKnown, textsIfKnown, UNKNOWN } from "../../../../schema/values.ts";
import type { NativePart } from "./native-part.ts";

const PASSTHROUGH = "passthrough";
const IDS = 2 ** 32 - 1;

/** One range, whether it came with spaces or colons. */
function spell(range: string, separator: string): string {
  const words = range
    .trim()
    .toLowerCase()
    .split(/[\s:]+/);
  return words.map((word) => word.replace(/^0+(?=\d)/, "")).join(separator);
}

const linesOf = (ranges: readonly string[]): string[] => ranges.map((range) => spell(range, " "));

function rangesFault(given: readonly string[]): string | undefined {
  const lines = linesOf(given);
  const bad = lines.findIndex((line) => !/^[ug] \d+ \d+ [1-9]\d*$/.test(line));
  if (bad >= 0)
    return `${JSON.stringify(given[bad])} is not a range. Write u or g, the first ID inside, the first ID outside, and a count: "u 0 100000 65536".`;
  const ranges = lines.map((line) => {
    const [inside = 0, outside = 0, count = 0] = line.split(" ").slice(1).map(Number);
    return { line, kind: line[0], inside, outside, count };
  });
  for (const [index, range] of ranges.entries()) {
    for (const side of ["inside", "outside"] as const) {
      const end = range[side] + range.count;
      if (end > IDS) return `"${range.line}" goes beyond the highest ID, ${IDS - 1}. Shorten it.`;
      const rival = ranges
        .slice(0, index)
        .find((other) => other.kind === range.kind && other[side] < end && range[side] < other[side] + other.count);
      if (rival) return `"${rival.line}" and "${range.line}" overlap ${side} the container. Map each ID only once.`;
    }
  }
  return undefined;
}

const mountCodec: Codec<readonly string[]> = {
  encode: (ranges) => ranges.map((range) => spell(range, ":")).join(";"),
  decode: (option) => linesOf(option.split(";").filter(Boolean)),
  normalize: (option) => option.split(";").sort().join(";"),
};

export const mountIdmapAttribute = textList(
  'Maps IDs in the container to IDs on this volume, as in `["u 1000 1000 1", "g 1000 1000 1"]`. `["passthrough"]` keeps them all the same.',
  {
    option: "idmap",
    since: "9.2",
    codec: mountCodec,
    check: (ranges) => (equal(linesOf(ranges), [PASSTHROUGH]) ? undefined : rangesFault(ranges)),
  },
);

function mapFault(ranges: readonly string[]): string | undefined {
  const lacking = ["u", "g"].find((kind) => !linesOf(ranges).some((line) => line.startsWith(`${kind} 0 `)));
  const noRoot = `It replaces the whole default map, so it must map root. Add a range such as "${lacking} 0 100000 1000".`;
  return rangesFault(ranges) ?? (lacking && ranges.length > 0 ? noRoot : undefined);
}

export const idmapAttribute = textList(
  "Its whole map of user and group IDs, as ranges such as `u 0 100000 65536`. Writing it needs SSH and a restart, and the node's `/etc/subuid` and `/etc/subgid` must give root the host's IDs. Files keep their owners on the host.",
  { check: mapFault, same: (a, b) => equal(linesOf(a), linesOf(b)) },
);

export const idmap: NativePart = {
  only: "lxc",
  described: ["idmap"],
  refine(intent, values) {
    const lines = isKnown(values.idmap) ? linesOf(textsIfKnown(values, "idmap") ?? []) : UNKNOWN;
    return amend(intent, { desired: { parts: { ...intent.desired.parts, idmap: { lines, path: ["idmap"] } } } });
  },
  read({ parts: { idmap: held } }, prior) {
    return held === undefined || equal(held, linesOf(textsIfKnown(prior) ?? [])) ? prior : held;
  },
  describe: ({ parts: { idmap: held = [] } }) => ({ idmap: held.length > 0 ? held : null }),
};
