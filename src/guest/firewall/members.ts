/** The members of an IP set. */
import { type Api, apiPath } from "../../pve/api.ts";
import { hasCode } from "../../pve/errors.ts";
import { Problem } from "../../schema/diagnostics.ts";
import type { Path } from "../../schema/values.ts";
import { networkKey, parseNetwork } from "./networks.ts";

export type Member = {
  /** An address, a network or an alias. */
  readonly cidr: string;
  /** It is an exception from the other members. */
  readonly nomatch: boolean;
  /** If a wanted member has none, the server's stays. */
  readonly comment?: string;
};

export const memberKey = ({ cidr }: Member): string => networkKey(cidr, "cleared");

export function memberFault(name: string): string | undefined {
  const network = parseNetwork(name);
  if (network?.prefix === 0)
    return "An IP set cannot hold a prefix of 0. Use its two halves, as 0.0.0.0/1 and 128.0.0.0/1.";
  const isAlias = /^((dc|guest)\/)?[A-Za-z][\w-]+$/.test(name.trim());
  return network || isAlias ? undefined : `"${name}" is not valid. It must be an address, a network or an alias.`;
}

export async function readMembers(api: Api, path: string): Promise<Member[]> {
  const rows = await api.get<{ cidr: string; nomatch?: number; comment?: string }[]>(path);
  return rows.map(({ cidr, nomatch, comment = "" }) => ({ cidr, nomatch: Boolean(Number(nomatch ?? 0)), comment }));
}

interface WantedMembers {
  readonly members: readonly Member[];
  /** Whether an unwanted member with this key goes. */
  removable(key: string): boolean;
  attribute(index: number): Path;
}

/** Exceptions come first and go last, so that the set never matches what it matches neither before nor after. */
export async function writeMembers(api: Api, path: string, wanted: WantedMembers): Promise<void> {
  const read = async (): Promise<Map<string, Member>> =>
    new Map((await readMembers(api, path)).map((member) => [memberKey(member), member]));
  const held = await read();
  const exceptionsFirst = (a: Member, b: Member): number => Number(b.nomatch) - Number(a.nomatch);
  const pathOf = ({ cidr }: Member): string => path + apiPath`/${cidr}`;

  for (const member of wanted.members.toSorted(exceptionsFirst)) {
    const old = held.get(memberKey(member));
    const comment = (member.comment ?? old?.comment ?? "").trim();
    if (old && old.nomatch === Boolean(member.nomatch) && old.comment === comment) continue;
    const params = { nomatch: member.nomatch || undefined, comment: comment || undefined };
    const happened = async (): Promise<boolean> => (await read()).has(memberKey(member));
    try {
      if (old) await api.write("PUT", pathOf(old), params, { idempotent: true });
      else await api.write("POST", path, { ...params, cidr: member.cidr.trim() }, { happened });
    } catch (error) {
      if (!hasCode(error, "invalid", "absent")) throw error;
      const at = wanted.attribute(wanted.members.indexOf(member));
      throw new Problem(`The server refused the member ${member.cidr}`, error.message, at, { cause: error });
    }
  }

  const keys = new Set(wanted.members.map(memberKey));
  const dropped = [...held].flatMap(([key, member]) => (!keys.has(key) && wanted.removable(key) ? [member] : []));
  for (const member of dropped.sort(exceptionsFirst).reverse()) {
    await api.write("DELETE", pathOf(member), {}, { idempotent: true });
  }
}
