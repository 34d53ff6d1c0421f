/** Cards are known by position. When one leaves or joins the list, those that move take their MAC addresses with them. */
import { createHash } from "node:crypto";
import { macCodec } from "../../resources/guests/codecs.ts";
import type { Attributes } from "../../schema/attributes.ts";
import { sameMeaning } from "../../schema/meaning.ts";
import { isKnown, isUnknown, mapValues, textIfKnown, type Values } from "../../schema/values.ts";
import { isFilled, isUnset, type Layout } from "./blocks/declare.ts";

type Predecessors = (Values | undefined)[] | undefined;

/** The number of fields in which a block asks for something other than a card has. */
function distance(attributes: Attributes, item: Values, old: Values): number {
  return Object.entries(attributes).filter(([name, field]) => {
    const [wanted, held] = [item[name] ?? field.default ?? null, old[name] ?? null];
    return !(isUnset(wanted) && (isFilled(field) || isUnset(held))) && !sameMeaning(field, wanted, held);
  }).length;
}

function pair(items: readonly Values[], prior: readonly Values[], attributes: Attributes): Predecessors {
  const isSame = (item: Values | undefined, old: Values): boolean => !!item && distance(attributes, item, old) === 0;
  if (items.length === prior.length || prior.every((old, index) => isSame(items[index], old))) return [...prior];
  if (!isKnown(items)) return undefined;
  const free = new Set(prior);
  const take = (found: Values | undefined): Values | undefined => (found && free.delete(found) ? found : undefined);
  const exact = items.map((item) => take([...free].find((old) => isSame(item, old))));
  if (items.length < prior.length) {
    const nearest = (item: Values): Values | undefined =>
      [...free].sort((a, b) => distance(attributes, item, a) - distance(attributes, item, b))[0];
    return items.map((item, index) => exact[index] ?? take(nearest(item)));
  }
  // The cards that were edited keep their order, and what is left over is new.
  const found = exact.map((old) => old ?? take([...free][0]));
  return found.map((old, index) => old ?? (prior[index] && newCard(attributes, prior, index)));
}

/** The server would leave a new card the address of its slot. This one follows from the guest's others, so each plan agrees. */
function newCard(attributes: Attributes, prior: readonly Values[], index: number): Values {
  const held = prior.map((old) => textIfKnown(old, "mac_address") ?? "");
  const digest = createHash("sha256").update(`${held} ${index}`).digest("hex");
  const prefix = held.find(Boolean)?.slice(0, 8) ?? "02:00:00";
  const mac_address = (prefix + digest.slice(0, 6).replace(/../g, ":$&")).toUpperCase();
  return { ...mapValues(attributes, (field) => field.default ?? null), mac_address };
}

export function cardLayout(mac: "macaddr" | "hwaddr"): Layout {
  return {
    device: { enabled: true },
    pair,
    refine: (wish, { item }) => {
      const address = textIfKnown(item, "mac_address");
      if (!address || isUnknown(wish.options[mac]?.value) || wish.options[mac]?.value) return wish;
      const same = (a: string, b: string): boolean => a.toUpperCase() === b.toUpperCase();
      return {
        ...wish,
        options: { ...wish.options, [mac]: { value: macCodec.encode(address), same, path: wish.path } },
      };
    },
  };
}
