import { matching } from "../../objects/matching.ts";
import { type Codec, type Options, text } from "../../schema/attributes.ts";
import { splitList, trimmedCodec } from "../../schema/codecs.ts";

export const configName = matching(
  /^[a-z][\w-]+$/i,
  "two or more letters, digits, hyphens and underscores, starting with a letter",
);

export const serviceIdFault = matching(/^(vm|ct):[1-9]\d{2,8}$/, 'a kind and a VMID, as "vm:100" or "ct:101"');

export const comment = text("A note shown beside it.", { codec: trimmedCodec });

type Priorities = Readonly<Record<string, number>>;

/** `pve:2,pve2`. No priority is null, and means the same as 0. */
const priorityCodec: Codec<Readonly<Record<string, number | null>>> = {
  encode: (nodes) =>
    Object.entries(nodes)
      .map(([node, priority]) => (priority === null ? node : `${node}:${priority}`))
      .join(","),
  decode: (list) =>
    Object.fromEntries(
      splitList(list)
        .map((item) => item.split(":"))
        .map(([node, priority]) => [node, priority ? Number(priority) : null]),
    ),
  normalize: (list) =>
    splitList(list)
      .map((item) => item.replace(/:0$/, ""))
      .sort()
      .join(","),
};

export const nodePriorities = {
  codec: priorityCodec as Codec<Priorities>,
  min: 0,
  max: 1000,
  check: (nodes) => (Object.keys(nodes).length > 0 ? undefined : "It is empty. Name at least one node."),
  checkKey: matching(/^[a-z\d]([a-z\d-]*[a-z\d])?$/i, "a node's name"),
} satisfies Options<Priorities>;
