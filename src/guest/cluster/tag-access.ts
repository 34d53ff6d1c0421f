/** Finds the changes of tags that the datacenter's `user-tag-access` and `registered-tags` keep from the login. */
import type { Api } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { privilegesOn } from "../../pve/privileges.ts";
import { splitList } from "../../schema/codecs.ts";
import type { Path } from "../../schema/values.ts";
import type { DiffInput, Notice, Step } from "../diff/steps.ts";
import { label } from "../guest.ts";
import { isReservedTag, tagsOf } from "../tags.ts";
import { type Age, inventory } from "./inventory.ts";

/** Only `allowed-tags` is shown to a login without `Sys.Audit` on `/`. */
interface Options {
  readonly "allowed-tags"?: readonly string[];
  readonly "registered-tags"?: readonly string[] | string;
  readonly "user-tag-access"?: { readonly "user-allow"?: string } | string;
}

interface TagChange {
  readonly tag: string;
  /** The attribute that asks for it. */
  readonly path?: Path;
  /** It has fields that no list can name in advance. */
  readonly mark?: boolean;
}

/** Proxmox checks each tag that a write adds or removes. */
function changesOf({ desired, policy, guest, fresh }: DiffInput, steps: readonly Step[], boots: boolean): TagChange[] {
  const held = tagsOf(guest);
  const written = steps.flatMap((step) => {
    if (step.type !== "write" || step.unknown?.tags) return [];
    if (step.set.tags === undefined && !step.unset?.includes("tags")) return [];
    const next = splitList(step.set.tags ?? "");
    return [...next.filter((tag) => !held.includes(tag)), ...held.filter((tag) => !next.includes(tag))];
  });
  const edit = desired.rebuild?.edit;
  return [
    ...written.map((tag) => ({ tag, path: isReservedTag(tag) ? ["group"] : desired.keys.tags?.path })),
    ...(policy.group && boots && !fresh ? [{ tag: "drover.unready", path: ["group"], mark: true }] : []),
    ...(edit?.certain ? [{ tag: "drover.rebuild", path: edit.path, mark: true }] : []),
  ];
}

async function barred(api: Api, changes: readonly TagChange[], age: Age | "fresh"): Promise<TagChange[]> {
  // The tags in use are read first, so that none of them is newer than the list of those allowed.
  const { guests } = await inventory(api, age);
  const path = "/cluster/options";
  const options = await unless(age === "fresh" ? api.get<Options>(path) : api[age]<Options>(path), "forbidden");
  const { "allowed-tags": allowed, "registered-tags": registered = [], "user-tag-access": access } = options ?? {};
  if (!allowed) return [];
  const mode = typeof access === "string" ? /user-allow=(\w+)/.exec(access)?.[1] : access?.["user-allow"];
  const restricted = mode !== undefined && mode !== "free";
  // Where tags are free, all that are in use are listed as allowed, unless they are registered.
  const isInUse = (tag: string): boolean => [...guests.values()].some(({ tags = "" }) => splitList(tags).includes(tag));
  const isRegistered = (tag: string): boolean => splitList(String(registered)).includes(tag);
  return changes.filter(({ tag, mark }) =>
    mark ? restricted : !allowed.includes(tag) && (restricted || isRegistered(tag) || isInUse(tag)),
  );
}

/** It asks nothing unless a tag changes. `boots` says that the guest is sure to be started or restarted. */
export async function tagRefusals(
  api: Api,
  input: DiffInput,
  steps: readonly Step[],
  boots: boolean,
): Promise<Notice[]> {
  const changes = changesOf(input, steps, boots);
  if (changes.length === 0 || (await barred(api, changes, "earlier")).length === 0) return [];
  if ((await privilegesOn(api, "/")).has("Sys.Modify")) return [];
  // A tag that this run has brought into use is missing from an earlier list, which this renews for the other guests.
  if ((await barred(api, changes, "shared")).length === 0) return [];
  return (await barred(api, changes, "fresh")).map(({ tag, path, mark }) => {
    const keep = tagsOf(input.guest).includes(tag) ? "keep the tag" : "do without the tag";
    const remedy = mark
      ? "Restarts in a group and rebuilds are recorded in tags that no list can name. Grant that, or set user-allow=free"
      : `Grant that, have the tag allowed, or ${isReservedTag(tag) ? "leave group as it was" : keep}`;
    return {
      summary: `The tag ${tag} of ${label(input.guest)} cannot be changed`,
      detail: `${api.user} needs Sys.Modify on /. The datacenter's user-tag-access or registered-tags keeps that tag from others. ${remedy}.`,
      path,
    };
  });
}
