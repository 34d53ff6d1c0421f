/** The tags that a guest has beside those of its `tags` attribute. No state shows them, so they are no drift. */
import { splitList } from "../schema/codecs.ts";
import type { Guest } from "./guest.ts";

/** A record says what a guest is part of, and follows the configuration. This is a stored format, as are the marks. */
const RECORD = /^drover\.group\./i;

/** A mark says what Drover is doing to a guest, so that the run after a killed one can go on. Only that work removes it. */
const MARK = /^drover\.(?:unready|rebuild|drained)(?:\+|$)/i;

export const isMark = (tag: string): boolean => MARK.test(tag);

export const isReservedTag = (tag: string): boolean => RECORD.test(tag) || isMark(tag);

export function hasTag(tags: readonly string[], tag: string): boolean {
  return tags.some((each) => each.toLowerCase() === tag.toLowerCase());
}

/** All that the server holds. */
export function tagsOf({ config, hiddenTags = [] }: Guest): string[] {
  return [...splitList(config.tags ?? ""), ...hiddenTags];
}

/** The fields after the name in each tag of the form `name+field+field`. */
export function fieldsOf(tags: readonly string[], name: string): string[][] {
  return tags.map((tag) => tag.toLowerCase().split("+")).flatMap(([first, ...rest]) => (first === name ? [rest] : []));
}

/** The tags with these marks in place of all those of that name. */
export function withMarks(tags: readonly string[], name: string, marks: readonly (readonly string[])[]): string[] {
  const others = tags.filter((tag) => fieldsOf([tag], name).length === 0);
  return [...others, ...marks.map((fields) => [name, ...fields].join("+"))];
}

export function sameTags(a: readonly string[], b: readonly string[]): boolean {
  return a.every((tag) => hasTag(b, tag)) && b.every((tag) => hasTag(a, tag));
}

/** The guest as a dialect is to read it. `added` are the other tags that Drover gave it. */
export function withoutAddedTags(guest: Guest, added: readonly string[] = []): Guest {
  const all = tagsOf(guest);
  const hiddenTags = all.filter((tag) => isReservedTag(tag) || hasTag(added, tag));
  if (hiddenTags.length === 0) return guest;
  const { tags: _tags, ...config } = guest.config;
  const shown = all.filter((tag) => !hiddenTags.includes(tag)).join(";");
  return { ...guest, config: shown ? { ...config, tags: shown } : config, hiddenTags };
}
