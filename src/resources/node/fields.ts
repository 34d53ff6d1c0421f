import { withoutDrainNote } from "../../guest/drain/record.ts";
import { matching } from "../../objects/matching.ts";
import { type Codec, type Field, text } from "../../schema/attributes.ts";

export const checkNodeName = matching(/^[a-z\d]([a-z\d-]*[a-z\d])?$/i, "a node's name, without its domain");

export const checkConfigId = matching(
  /^[a-z][\w-]+$/i,
  "a letter and then one or more letters, digits, hyphens or underscores",
);

export const nodeName: Field<string> = text("The node.", { required: true, replace: true, check: checkNodeName });

/** How one of a node's files is identified: as `pve_dns` in the state, and by that or by `pve` for an import. */
export function ofNode(suffix: string) {
  return {
    id: `{node_name}_${suffix}`,
    importId: "{node_name}",
    importExample: "pve",
    parseId(id: string): { node_name: string } | undefined {
      const name = id.replace(new RegExp(`_${suffix}$`), "");
      return checkNodeName(name) ? undefined : { node_name: name };
    },
  };
}

/** Notes that the server keeps as comment lines, and gives back with one line break at the end. */
export const notesCodec: Codec<string> = {
  encode: (notes) => notes,
  decode: (stored) => withoutDrainNote(stored).replace(/\n$/, ""),
  normalize: (stored) => withoutDrainNote(stored).replaceAll("\r\n", "\n").trimEnd(),
};

/** Seconds since 1970 in RFC 3339, for a zone that is `offset` seconds ahead of UTC. */
export function timestamp(seconds: number, offset = 0): string {
  const clock = (at: number): string => new Date(at * 1000).toISOString();
  const zone = offset === 0 ? "Z" : (offset < 0 ? "-" : "+") + clock(Math.abs(offset)).slice(11, 16);
  return clock(seconds + offset).slice(0, 19) + zone;
}
