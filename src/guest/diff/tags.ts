import { splitList } from "../../schema/codecs.ts";
import { isUnknown } from "../../schema/values.ts";
import type { Desired } from "../intent.ts";
import { hasTag, isMark, isReservedTag, sameTags, tagsOf, withoutAddedTags } from "../tags.ts";
import { hasOptions, satisfied, type Wish, wishedText } from "../wishes.ts";
import { diffSetting } from "./settings.ts";
import type { DiffInput, Draft } from "./steps.ts";

export function diffTags(input: DiffInput, draft: Draft): void {
  const wish = tagsWish(input);
  if (wish || (input.owned.tags && !input.desired.released?.includes("tags"))) diffSetting(input, draft, "tags", wish);
}

/** The wish for the key `tags`: what the configuration asks of it, with the tags that Drover adds or must keep. */
function tagsWish({ desired, guest, owned, data, fresh }: DiffInput): Wish | undefined {
  const { addedTags, keys } = desired;
  const wish = desired.released?.includes("tags") ? undefined : keys.tags;
  const { config, hiddenTags = [] } = withoutAddedTags(guest, data.addedTags);
  if (hasOptions(wish) || isUnknown(wish?.value)) return wish;
  if (isUnknown(addedTags)) return { value: addedTags };
  if (hiddenTags.length === 0 && !addedTags?.length) return wish;
  // What a clone inherits of these is about its source.
  const kept = fresh ? [] : hiddenTags.filter((tag) => isMark(tag) || addedTags === undefined);
  const stands = wish ? satisfied(wish, config.tags) : !owned.tags || desired.released?.includes("tags");
  const own = splitList((stands ? config.tags : wishedText(wish)) ?? "");
  const tags = [...own, ...kept, ...(addedTags ?? [])].filter((tag, index, all) => !hasTag(all.slice(0, index), tag));
  return { value: tags.join(";") || null, path: wish?.path, same: () => sameTags(tags, tagsOf(guest)) };
}

/** The added tags that only the private data can tell from the user's own. */
export function tagsToHide({ addedTags, keys }: Desired): string[] | undefined {
  if (isUnknown(addedTags)) return undefined;
  const written = splitList(wishedText(keys.tags) ?? "");
  const hidden = addedTags?.filter((tag) => !isReservedTag(tag) && !hasTag(written, tag));
  return hidden?.length ? hidden : undefined;
}
