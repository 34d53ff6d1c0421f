/**
 * Ties an object that lists guests to those guests. Proxmox takes a guest out of such lists when it is destroyed, and
 * the next apply must not put in the stranger who has got its VMID. A plan with no such gap asks nothing.
 */
import type { Connection, Resource } from "../objects/connection.ts";
import { Problem } from "../schema/diagnostics.ts";
import { privateEntry } from "../schema/private-data.ts";
import type { Operation } from "../schema/resource.ts";
import { isList, isValues, textsIfKnown, type Values, valueAt } from "../schema/values.ts";
import { holderOf } from "./guest-tie.ts";

type Op = Operation<Connection>;

type Listed = {
  /** By VMID, as each guest was when it was put in. */
  readonly identities: Readonly<Record<string, string>>;
  /** The VMIDs that the last refresh found taken out. */
  readonly dropped: readonly number[];
  /** The whole object went with its last guest, and stays in the state only to remember that. */
  readonly gone?: boolean;
};

const listed = privateEntry<Listed>("listedGuests", {
  accepts: (stored): stored is Listed => isValues(valueAt(stored, "identities")) && isList(valueAt(stored, "dropped")),
});

async function strangersAmong(vmIds: readonly number[], op: Op): Promise<number[]> {
  const { identities = {} } = listed.read(op) ?? {};
  const holders = await Promise.all(vmIds.map((vmId) => holderOf(vmId, identities[vmId] ?? null, "shared", op)));
  return vmIds.filter((_, index) => holders[index]?.stranger);
}

/** `name` is the attribute that lists them, as `100` or `vm:100`. */
export function tiedToListedGuests<T extends Resource>(name: string, type: T): T {
  const guestsOf = (values: Values): number[] =>
    (textsIfKnown(values, name) ?? []).map((item) => Number(/\d+/.exec(item)?.[0])).filter(Boolean);

  async function remember(wanted: Values, op: Op): Promise<void> {
    const { identities: before = {}, dropped = [] } = listed.read(op) ?? {};
    const identify = async (vmId: number): Promise<[number, string][]> => {
      const known = dropped.includes(vmId) ? undefined : before[vmId];
      // The write has been made, and a guest that cannot be read is only left untied.
      const identity = known ?? (await holderOf(vmId, null, "shared", op).catch(() => undefined))?.identity;
      return identity ? [[vmId, identity]] : [];
    };
    const found = (await Promise.all(guestsOf(wanted).map(identify))).flat();
    listed.write(op, found.length > 0 ? { identities: Object.fromEntries(found), dropped: [] } : undefined);
  }

  const callbacks: Partial<Resource> = {
    async plan(change, op) {
      await type.plan?.(change, op);
      const { dropped = [], gone } = (change.prior && listed.read(op)) ?? {};
      const { provider } = op;
      const returning = guestsOf(change.planned).filter((vmId) => dropped.includes(vmId));
      const [stranger] = provider ? await strangersAmong(returning, { ...op, provider }) : [];
      if (stranger) throw strangerProblem(stranger, name);
      if (gone) change.replace = [...change.replace, [name]];
    },
    async create(change, op) {
      const made = await type.create(change, op);
      listed.write(op, undefined);
      await remember(change.wanted, op);
      return made;
    },
    async read(prior, op) {
      const fresh = await type.read(prior, op);
      const { identities } = listed.read(op) ?? {};
      if (!identities) return fresh;
      const held = fresh ? guestsOf(name in fresh ? { [name]: fresh[name] ?? null } : prior) : [];
      const dropped = Object.keys(identities)
        .map(Number)
        .filter((vmId) => !held.includes(vmId));
      const gone = !fresh && (await strangersAmong(dropped, op)).length > 0;
      listed.write(op, { identities, dropped, gone });
      return gone ? {} : fresh;
    },
    async update(change, op) {
      const made = (await type.update?.(change, op)) ?? {};
      await remember(change.wanted, op);
      return made;
    },
  };
  return { ...type, ...callbacks };
}

function strangerProblem(vmId: number, name: string): Problem {
  return new Problem(
    `Guest ${vmId} is not the one that ${name} meant`,
    "That guest was deleted, and another has taken its VMID. Drover will not put the other one in.\n" +
      `Take ${vmId} out of ${name}. If the guest that is there now is meant, apply without it once, and then put it back.`,
    [name],
  );
}
