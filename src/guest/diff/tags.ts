import { splitList } from "../../schema/codecs.ts";
import { isUnknown } from "../../schema/values.ts";
import { label } from "../guest.ts";
import type { Desired } from "../intent.ts";
import { hasTag, isMark, isReservedTag, sameTags, tagsOf, withoutAddedTags } from "../tags.ts";
import { hasOptions, satisfied, type Wish, wishedText } from "../wishes.ts";
import { diffSetting } from "./settings.ts";
import type { DiffInput, Draft } from "./steps.ts";

export function diffTags(input: DiffInput, draft: Draft): void {
  const wish = tagsWish(input);
  if (!input.fresh) announceDefaultTags(input, draft);
  if (wish || (input.owned.tags && !input.desired.released?.includes("tags"))) diffSetting(input, draft, "tags", wish);
}

/** The wish for the key `tags`: what the configuration asks of it, with the tags that Drover adds or must keep. */
function tagsWish({ desired, guest, owned, data, fresh }: DiffInput): Wish | undefined {
  const { addedTags, defaultTags, keys } = desired;
  const wish = desired.released?.includes("tags") ? undefined : keys.tags;
  const { config, hiddenTags = [] } = withoutAddedTags(guest, data.addedTags);
  if (hasOptions(wish) || isUnknown(wish?.value)) return wish;
  if (isUnknown(addedTags)) return { value: addedTags };
  const added = [...(addedTags ?? []), ...(defaultTags ?? [])];
  if (hiddenTags.length + added.length === 0) return wish;
  // What a clone inherits of these is about its source.
  const kept = fresh
    ? []
    : hiddenTags.filter((tag) => isMark(tag) || (isReservedTag(tag) ? addedTags : defaultTags) === undefined);
  const stands = wish ? satisfied(wish, config.tags) : !owned.tags || desired.released?.includes("tags");
  const own = splitList((stands ? config.tags : wishedText(wish)) ?? "");
  const tags = [...own, ...kept, ...added].filter((tag, index, all) => !hasTag(all.slice(0, index), tag));
  return { value: tags.join(";") || null, path: wish?.path, same: () => sameTags(tags, tagsOf(guest)) };
}

/** The default tags that only the private data can tell from the user's own. */
export function tagsToHide({ defaultTags, keys }: Desired): string[] | undefined {
  const written = splitList(wishedText(keys.tags) ?? "");
  const hidden = defaultTags?.filter((tag) => !hasTag(written, tag));
  return hidden?.length ? hidden : undefined;
}

/** Says what the provider's `default_tags` will do to a guest, since no attribute shows it. */
function announceDefaultTags({ desired: { defaultTags, keys }, guest, data }: DiffInput, draft: Draft): void {
  if (!defaultTags) return;
  const [held, written] = [tagsOf(guest), splitList(wishedText(keys.tags) ?? "")];
  const coming = defaultTags.filter((tag) => !hasTag(held, tag));
  const going = (data.addedTags ?? []).filter((tag) => hasTag(held, tag) && !hasTag([...defaultTags, ...written], tag));
  const changes = [coming.length > 0 && `get ${coming.join(", ")}`, going.length > 0 && `lose ${going.join(", ")}`];
  if (coming.length + going.length === 0) return;
  draft.warnings.push({
    summary: "The provider's default_tags change a guest",
    detail: `${label(guest)} will ${changes.filter(Boolean).join(", and ")}.`,
  });
}
