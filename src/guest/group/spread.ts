/** Keeps the members of a group on different nodes. */
import type { Placing, Preference } from "../cluster/preferences.ts";
import { label } from "../guest.ts";
import type { Run } from "../job.ts";
import { tagsOf } from "../tags.ts";
import { type Membership, membershipIn, membersOf } from "./membership.ts";

/** A member, and the node that it is on or is going to. */
interface Seat {
  readonly group: string;
  readonly node: string;
  readonly guest: string;
  readonly alone: boolean;
}

/** What a run has chosen, by VMID. A guest that is yet to be made has a key of its own. */
const chosenBy = new WeakMap<Run, Map<number | symbol, Seat>>();

/** A configuration decides, and without one the guest's record does. */
function groupOf({ guest, policy }: Placing): Membership | undefined {
  if (policy?.group !== undefined) return policy.group ?? undefined;
  return guest.running || guest.digest ? membershipIn(tagsOf(guest)) : undefined;
}

/** The node with the fewest other members. `require` forbids a node with any, whichever of the two asks for it. */
export async function spread(placing: Placing): Promise<Preference[]> {
  const { api, run, guest } = placing;
  const group = groupOf(placing);
  if (!group) return [];
  const chosen = chosenBy.get(run) ?? new Map<number | symbol, Seat>();
  chosenBy.set(run, chosen);
  const listed = await membersOf(api, group.name, "shared");
  const self = guest.digest ? guest.vmId : Symbol("new");
  const seatsOn = (node: string): Seat[] => {
    // Those that this run makes are counted as they are chosen, and those that it has destroyed not at all.
    const found = listed
      .filter(({ vmId }) => vmId !== self && !chosen.has(vmId) && !run.vmIds.has(vmId))
      .map((member): Seat => {
        const name = label({ ...member, config: member.name ? { name: member.name } : {} });
        return { group: group.name, node: member.node, guest: name, alone: member.membership.spread === "require" };
      });
    const others = [...chosen].flatMap(([key, seat]) => (key === self ? [] : [seat]));
    return [...found, ...others].filter((seat) => seat.group === group.name && seat.node === node);
  };
  const alone = group.spread === "require";
  const preference: Preference = {
    forbids(node) {
      const rival = seatsOn(node).find((seat) => alone || seat.alone);
      if (!rival) return undefined;
      return {
        summary: `Node ${node} already has a member of group ${group.name}`,
        detail: `${rival.guest} is there, and spread = "require" allows no second. Allow another node, or write spread = "prefer".`,
        path: ["group", "spread"],
      };
    },
    cost: (node) => (group.spread === "none" ? 0 : seatsOn(node).length),
    chosen(node) {
      const name = typeof self === "number" ? label(guest) : "A guest that this run makes";
      chosen.set(self, { group: group.name, node, guest: name, alone });
    },
  };
  return [preference];
}
