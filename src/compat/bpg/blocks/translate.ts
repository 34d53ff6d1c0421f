import { addOption, heldText, settingOf, type WishDraft } from "../../../guest/fields.ts";
import { ownershipOf } from "../../../guest/private-data.ts";
import { hasOptions, isDriveField, type OptionsWish, type Setting, type Wishes } from "../../../guest/wishes.ts";
import { factsOf } from "../../../pve/formats/keys.ts";
import { type Attributes, emptyValue } from "../../../schema/attributes.ts";
import { codecOf } from "../../../schema/codecs.ts";
import { sameMeaning } from "../../../schema/meaning.ts";
import {
  equal,
  isKnown,
  isList,
  isUnknown,
  mapValues,
  type Path,
  UNKNOWN,
  type Value,
  type Values,
} from "../../../schema/values.ts";
import {
  fieldsOf,
  isFilled,
  isSection,
  isUnset,
  itemsOf,
  type Leaf,
  type Pair,
  type Section,
  type Surroundings,
  shownAs,
} from "./declare.ts";

/** How much of what the configuration omits is left to the guest. */
export interface Stance extends Surroundings {
  /** A clone keeps the arguments and blocks that are omitted. An imported guest also keeps the fields inside blocks. */
  readonly origin: "created" | "cloned" | "imported";
}

export interface Translation {
  readonly planned: Values;
  readonly keys: Wishes;
  /** Devices that the state has, and that stay although the configuration does not name them. */
  readonly kept: readonly string[];
  /** Some block, or its slot, is not known yet. */
  readonly vague: boolean;
}

/** Where in a resource a block is. */
interface Place {
  readonly path: Path;
  readonly slot?: string;
}

/** Gives the plan and the wishes in one pass, so that the plan shows exactly what is asked of the server. */
export function translate(attributes: Attributes, config: Values, prior: Values | null, stance: Stance): Translation {
  const translator = new Translator(stance, prior === null);
  const planned = translator.block(attributes, { item: config, before: prior ?? undefined }, { path: [] });
  return { planned, keys: translator.keys, kept: translator.kept, vague: translator.vague };
}

/** What a guest cannot do without, so that it stays when it leaves the configuration. */
function stays(key: string, option: string | undefined): boolean {
  return (
    isDriveField(key, option) ||
    [factsOf("qemu", key), factsOf("lxc", key)].some(({ kept }) => kept?.includes(option ?? ""))
  );
}

class Translator {
  readonly keys: WishDraft = {};
  readonly kept: string[] = [];
  vague = false;

  constructor(
    readonly stance: Stance,
    readonly creating: boolean,
  ) {}

  block(attributes: Attributes, pair: Pair, place: Place): Values {
    return mapValues(attributes, (attribute, name) => {
      const written = pair.item[name] ?? emptyValue(attribute);
      const before = pair.before && (pair.before[name] ?? null);
      const at = { slot: place.slot, path: [...place.path, name] };
      if (isSection(attribute)) return this.#section(attribute, written, before, at);
      const value = this.#leaf(attribute, written, before, at, pair.item);
      return before === null ? value : shownAs(attribute, value);
    });
  }

  /** `before` is undefined when the block that holds the field is new. */
  #leaf(field: Leaf, written: Value, before: Value | undefined, { path, slot }: Place, block: Values): Value {
    const { origin, owned, stated, guest } = this.stance;
    const fallback = field.default ?? null;
    const key = field.api || (field.option === undefined ? undefined : slot);
    const bound = key !== undefined && (field.when?.(block) ?? true);
    const wish = (value: Value, tentative?: boolean): void => {
      if (bound) this.#wish(key, field.option, { ...settingOf(field, value, path), tentative });
    };
    const ours =
      key !== undefined && (field.option === undefined ? key in owned : !!owned[key]?.includes(field.option));
    const topLevel = path.length === 1;
    const blank = written === null || (isUnset(written) && typeof written !== "boolean");
    const asNew = (): Value => {
      if (!isUnset(fallback)) wish(fallback, true);
      return isFilled(field) || field.inherited ? UNKNOWN : fallback;
    };

    if (field.output) return before === undefined ? UNKNOWN : before;
    if (isFilled(field) ? blank || stated : field.sticky && blank) {
      const removed = ours && !stays(key, field.option) && key !== "boot";
      if (removed) return isFilled(field) ? UNKNOWN : fallback;
      return before === undefined ? asNew() : before;
    }
    if (bound && !ours && origin !== "created") {
      // bpg sends a clone none of its defaults, so a state that holds one says nothing of the guest.
      const untold = equal(written, fallback) && (stated || equal(before, fallback));
      const unsaid = written === null || untold || (blank && isUnset(before));
      if (topLevel && unsaid && (origin === "imported" || !field.always))
        return before === undefined ? fallback : before;
      if (written === null && origin === "imported" && before !== undefined) return before;
      // bpg's state of a clone shows the template's value as if someone had written it.
      if (field.inherited && stated) return written;
      if (field.inherited && blank && before !== undefined) return before;
      if (field.inherited && blank) {
        if (this.creating || !guest || !isUnset(fallback)) return asNew();
        const held = heldText(guest, key, field.option);
        return held === undefined ? fallback : codecOf(field).decode(held);
      }
    }
    const value = written ?? fallback;
    wish(value);
    const unchanged =
      before !== undefined && ((isUnset(value) && isUnset(before)) || sameMeaning(field, before, value));
    return unchanged ? before : value;
  }

  #wish(key: string, option: string | undefined, setting: Setting): void {
    if (option === undefined) this.keys[key] = setting;
    else addOption(this.keys, key, option, setting);
  }

  #section(section: Section, written: Value, before: Value | undefined, place: Place): Value {
    const { layout } = section;
    const { origin, stated } = this.stance;
    if (isUnknown(written) || (isList(written) && written.some(isUnknown))) return this.#unknown();
    const [items, prior] = [stated && layout.shown ? [] : itemsOf(written), itemsOf(before)];
    const priorSlots = this.#slots(
      section,
      prior.map((item) => ({ item, before: item })),
      place,
    );
    // `network_device = []` is the one way to remove cards that nobody declared.
    const emptied = section.syntax === "plain" && isList(written) && written.length === 0 && !stated;
    const verdicts = prior.map(
      (item, index) => !emptied && this.#isForeign(section, item, { ...place, slot: priorSlots[index] }),
    );
    // A block that says nothing may still hold the place for those behind it.
    const foreign = verdicts.map((verdict, index) => verdict ?? verdicts.slice(index).includes(true));
    const pairs = this.#pair(section, items, prior, priorSlots, foreign);
    if (!pairs) return this.#unknown();
    const slots = this.#slots(section, pairs, place);
    const planned = pairs.map((pair, index) =>
      this.#item(section, pair, { path: [...place.path, index], slot: slots[index] }),
    );

    const isLeft = (item: Values, index: number): boolean =>
      !!foreign[index] &&
      !pairs.some((pair) => pair.before === item) &&
      !(layout.slots && slots.includes(priorSlots[index]));
    const left = section.maxItems === 1 && items.length > 0 ? [] : prior.filter(isLeft);
    if (layout.device) this.kept.push(...left.flatMap((item) => priorSlots[prior.indexOf(item)] ?? []));
    const implied = layout.implied === "always" || (layout.implied === "created" && origin === "created");
    if (items.length + left.length === 0 && implied) {
      const pair = { item: {}, before: prior[0] };
      this.#item(section, pair, { path: place.path, slot: this.#slots(section, [pair], place)[0] });
    }
    const swept =
      this.creating && origin === "cloned" && (items.length > 0 || emptied)
        ? layout.exclusive
        : emptied
          ? priorSlots
          : [];
    for (const slot of swept ?? []) if (slot !== undefined) this.keys[slot] ??= { value: null, path: place.path };

    if (this.creating && layout.shown && origin === "cloned" && items.length === 0 && !emptied) return UNKNOWN;
    const all = [...planned, ...left];
    const reordered =
      layout.slotBy && all.length === prior.length && slots.some((slot, index) => slot !== priorSlots[index]);
    if (!reordered || !slots.every((slot) => slot === undefined || priorSlots.includes(slot))) return all;
    if (!isKnown(written)) return UNKNOWN;
    return all.every((item) => prior.some((old) => equal(old, item))) ? prior : all;
  }

  #unknown(): Value {
    this.vague = true;
    return UNKNOWN;
  }

  #slots({ layout }: Section, pairs: readonly Pair[], place: Place): (string | undefined)[] {
    return layout.slots?.(pairs, this.stance) ?? pairs.map(() => place.slot);
  }

  #pair(
    section: Section,
    items: Values[],
    prior: Values[],
    priorSlots: readonly (string | undefined)[],
    foreign: readonly boolean[],
  ): Pair[] | undefined {
    const { layout } = section;
    if (layout.slotBy) {
      const slots =
        layout.slots?.(
          items.map((item) => ({ item })),
          this.stance,
        ) ?? [];
      return items.map((item, index) => ({ item, before: prior[priorSlots.indexOf(slots[index])] }));
    }
    const candidates = layout.shown ? prior.filter((_, index) => index < items.length || !foreign[index]) : prior;
    const befores = layout.pair ? layout.pair(items, candidates, fieldsOf(section)) : prior;
    return befores && items.map((item, index) => ({ item, before: befores[index] }));
  }

  /** Whether a block in the state shows something that the configuration never set. Undefined if it shows nothing. */
  #isForeign(section: Section, item: Values, place: Place): boolean | undefined {
    const { origin, owned } = this.stance;
    if (origin === "created" && !section.layout.shown) return false;
    if (section.layout.slots && place.slot === undefined) return origin === "imported";
    const probe = new Translator({ ...this.stance, origin: "created", stated: true, owned: {} }, false);
    probe.#item(section, { item }, place);
    const claimed = Object.entries(ownershipOf(probe)).filter(
      ([key, options]) => section.layout.device || options.length > 0 || !hasOptions(probe.keys[key]),
    );
    const isOurs = ([key, options]: [string, readonly string[]]): boolean =>
      key in owned &&
      (!!section.layout.device || options.length === 0 || options.some((name) => owned[key]?.includes(name)));
    return claimed.length > 0 ? !claimed.some(isOurs) : undefined;
  }

  #item(section: Section, pair: Pair, place: Place): Values {
    const { device, refine, slotBy } = section.layout;
    const { slot, path } = place;
    const fields = fieldsOf(section);
    const enabled = device?.enabled ? (pair.item.enabled ?? fields.enabled?.default) : true;
    if (slotBy && slot === undefined) {
      this.vague = true;
      const written = (name: string): Value => pair.item[name] ?? null;
      return mapValues(fields, (field, name) => (isSection(field) || isUnset(written(name)) ? UNKNOWN : written(name)));
    }
    if (enabled !== true && slot !== undefined) {
      this.keys[slot] = { value: enabled ? UNKNOWN : null, path };
      return new Translator({ ...this.stance, owned: {} }, this.creating).block(fields, pair, place);
    }
    if (device && slot !== undefined)
      this.keys[slot] = {
        ...this.#settingsAt(slot),
        path,
        media: device.media,
        whenNew: device.whenNew,
        since: section.since,
      };
    const item = this.block(fields, pair, place);
    const wish = this.keys[slot ?? ""];
    if (refine && slot !== undefined && hasOptions(wish))
      this.keys[slot] = refine(wish, { item, before: pair.before, written: pair.item, slot }, this.stance);
    return item;
  }

  #settingsAt(slot: string): Pick<OptionsWish, "options" | "drive"> {
    const wish = this.keys[slot];
    return hasOptions(wish) ? { options: wish.options, drive: wish.drive } : { options: {} };
  }
}
