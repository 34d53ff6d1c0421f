import { observe } from "../../../guest/cluster/observe.ts";
import {
  type Filters,
  type ListedGuest,
  parseRange,
  rangeFault,
  select,
  survey,
} from "../../../guest/cluster/select.ts";
import { label, noun } from "../../../guest/guest.ts";
import { withoutAddedTags } from "../../../guest/tags.ts";
import { apiOf, defineList, type List } from "../../../objects/connection.ts";
import type { Api } from "../../../pve/api.ts";
import { type StateOf, textList } from "../../../schema/attributes.ts";
import { diagnose } from "../../../schema/diagnostics.ts";
import type { Listed } from "../../../schema/resource.ts";
import { unknownAsNull } from "../../../schema/values.ts";
import type { GuestDialect } from "../dialect.ts";

/** How many guests are read side by side. */
const AT_ONCE = 16;

const attributes = {
  nodes: textList("Only guests on one of these nodes."),
  pools: textList("Only guests in one of these pools."),
  tags: textList("Only guests with one of these tags."),
  vm_ids: textList('Only guests with these VMIDs, or in these ranges, as in `[100, "200-299"]`.', {
    check: (all) => all.map(rangeFault).find(Boolean),
  }),
};

function filtersOf({ nodes, pools, tags, vm_ids }: StateOf<typeof attributes>): Filters {
  const trimmed = (names: readonly string[] | null): string[] | undefined => names?.map((name) => name.trim());
  const vmid = vm_ids?.map(parseRange).filter((range) => range !== undefined);
  return { node: trimmed(nodes), pool: trimmed(pools), tag: trimmed(tags), vmid };
}

function identify({ vmId, name, node }: ListedGuest): Listed {
  return { displayName: `${name ?? vmId} on ${node}`, state: { vm_id: vmId } };
}

/** Undefined for a guest that has gone since, or cannot be read, which must not hide the others. */
async function describe(
  api: Api,
  dialect: GuestDialect,
  listed: ListedGuest,
  defaultTags: readonly string[],
): Promise<Listed | undefined> {
  try {
    const guest = await observe(api, { ...listed, withParts: dialect.describedParts, describing: true }, "refresh");
    return (
      guest && { ...identify(listed), state: unknownAsNull(dialect.describe(withoutAddedTags(guest, defaultTags))) }
    );
  } catch (error) {
    api.caller.signal.throwIfAborted();
    const { summary, detail } = diagnose(error);
    api.caller.warn(`Left out ${label(listed)}: ${summary}`, detail);
    return undefined;
  }
}

export function guestList(dialect: GuestDialect): List {
  const kinds = `${noun(dialect.kind)}s`;
  return defineList({
    description: `Finds ${kinds} and their templates for \`terraform query\`, which can write the blocks that import them.\n\nA guest must pass each filter that is given.`,
    attributes,
    async *list(config, op, { whole, limit }) {
      const api = apiOf(op);
      const all = select(await survey(api), filtersOf(config)).guests.filter(({ kind }) => kind === dialect.kind);
      const guests = all.slice(0, limit);
      if (guests.length < all.length) {
        op.warn(`Only ${limit} of ${all.length} ${kinds} are listed`, "Raise `limit` in the list block.");
      }
      if (!whole) return yield* guests.map(identify);
      for (let first = 0; first < guests.length; first += AT_ONCE) {
        const batch = guests
          .slice(first, first + AT_ONCE)
          .map((guest) => describe(api, dialect, guest, op.provider.defaultTags));
        yield* (await Promise.all(batch)).filter((each) => each !== undefined);
      }
    },
  });
}
