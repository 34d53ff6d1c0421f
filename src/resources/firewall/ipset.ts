import { decodeRow, defineObject, legacyId, type Row, type Write } from "../../objects/index.ts";
import { type Api, apiPath } from "../../pve/api.ts";
import { hasCode } from "../../pve/errors.ts";
import { blocks, flag, type StateOf, text } from "../../schema/attributes.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { objectsAt } from "../../schema/values.ts";
import { tiedToGuest } from "../guest-tie.ts";
import { commentField, foldedCodec, nameCheck, networkCodec, networkKey, parseNetwork } from "./fields.ts";
import {
  firewallPath,
  guestInScope,
  namedInScope,
  requireGuest,
  type Scope,
  scopeAttributes,
  writeRenaming,
} from "./scope.ts";
import { addressUse } from "./users.ts";

function memberFault(name: string): string | undefined {
  const network = parseNetwork(name);
  if (network?.prefix === 0)
    return "An IP set cannot hold a prefix of 0. Use its two halves, as 0.0.0.0/1 and 128.0.0.0/1.";
  const isAlias = /^((dc|guest)\/)?[A-Za-z][\w-]+$/.test(name.trim());
  return network || isAlias ? undefined : `"${name}" is not valid. It must be an address, a network or an alias.`;
}

const memberAttributes = {
  name: text("An address, a network or an alias.", {
    api: "cidr",
    required: true,
    codec: networkCodec("cleared"),
    check: memberFault,
  }),
  nomatch: flag("Makes it an exception from the other members.", { default: false }),
  comment: commentField("A note shown beside the member."),
};

type Member = StateOf<typeof memberAttributes>;

const keyOf = ({ name }: Member): string => networkKey(name, "cleared");
const meaningOf = (member: Member): string =>
  `${keyOf(member)} ${Boolean(member.nomatch)} ${member.comment?.trim() ?? ""}`;
const memberOf = (row: Row): Member => decodeRow({ attributes: memberAttributes }, row) as Member;

const attributes = {
  id: legacyId,
  ...scopeAttributes,
  name: text("Its name, which rules write after a `+`.", { required: true, codec: foldedCodec, check: nameCheck(64) }),
  comment: commentField("A note shown beside the set."),
  cidr: blocks("The members, in any order.", memberAttributes, {
    api: false,
    same: (a, b) => a.map(meaningOf).sort().join("\n") === b.map(meaningOf).sort().join("\n"),
    check(members) {
      const keys = members.map(keyOf);
      const repeated = members.find((member, index) => keys.indexOf(keyOf(member)) < index);
      return repeated && `${repeated.name} is the same as an earlier member. Remove one of the two.`;
    },
  }),
};

type IpSet = StateOf<typeof attributes>;

const setsPath = (scope: Scope): string => `${firewallPath(scope)}/ipset`;
const setPath = (state: IpSet): string => setsPath(state) + apiPath`/${state.name.toLowerCase()}`;

async function findSet(api: Api, scope: Scope, name: string): Promise<Row | undefined> {
  return (await api.get<Row[]>(setsPath(scope))).find((row) => row.name === name.toLowerCase());
}

/** Exceptions come first and go last, so that the set never matches what it matches neither before nor after. */
async function reconcileMembers({ api, state, prior }: Write<IpSet>): Promise<void> {
  const path = setPath(state);
  const read = async (): Promise<Map<string, Member>> =>
    new Map((await api.get<Row[]>(path)).map(memberOf).map((member) => [keyOf(member), member]));
  const held = prior ? await read() : new Map<string, Member>();
  const exceptionsFirst = (a: Member, b: Member): number => Number(b.nomatch) - Number(a.nomatch);
  const pathOf = ({ name }: Member): string => path + apiPath`/${name}`;

  for (const member of state.cidr.toSorted(exceptionsFirst)) {
    const old = held.get(keyOf(member));
    if (old && meaningOf(old) === meaningOf(member)) continue;
    const params = { nomatch: member.nomatch || undefined, comment: member.comment?.trim() || undefined };
    const happened = async (): Promise<boolean> => (await read()).has(keyOf(member));
    try {
      if (old) await api.write("PUT", pathOf(old), params, { idempotent: true });
      else await api.write("POST", path, { ...params, cidr: member.name.trim() }, { happened });
    } catch (error) {
      if (!hasCode(error, "invalid", "absent")) throw error;
      const at = ["cidr", state.cidr.indexOf(member), "name"];
      throw new Problem(`The server refused the member ${member.name}`, error.message, at, { cause: error });
    }
  }

  const wanted = new Set(state.cidr.map(keyOf));
  const dropped = (prior?.cidr ?? []).filter((member) => !wanted.has(keyOf(member)));
  for (const member of dropped
    .flatMap((each) => held.get(keyOf(each)) ?? [])
    .sort(exceptionsFirst)
    .reverse()) {
    await api.write("DELETE", pathOf(member), {}, { idempotent: true });
  }
}

const ipSetObject = defineObject({
  ...namedInScope("ipset"),
  noun: "IP set",
  description: "A named set of addresses and networks, for the rules of the whole cluster or of one guest.",
  legacy: true,
  attributes,
  importExample: "cluster/monitors",
  resend: ["name"],
  unset: "empty",
  usedAs: (state) => addressUse("+", state),
  async fetch(state, api) {
    const set = await findSet(api, state, state.name);
    return set && { ...set, members: await api.get<Row[]>(setPath(state)) };
  },
  derive({ members }, state) {
    // The server sorts them. Keeping the order of the configuration keeps plans short.
    const order = (state.cidr ?? []).map(keyOf);
    const rank = (member: Member): number =>
      order.includes(keyOf(member)) ? order.indexOf(keyOf(member)) : order.length;
    return {
      cidr: objectsAt(members)
        .map(memberOf)
        .sort((a, b) => rank(a) - rank(b)),
    };
  },
  params: (params, { kind }) => (kind === "delete" ? { force: true } : params),
  send: {
    update: (params, write) =>
      writeRenaming(
        write,
        { method: "POST", path: setsPath(write.state), params: { ...params, rename: write.prior?.name.toLowerCase() } },
        async (api, name) => Boolean(await findSet(api, write.state, name)),
      ),
  },
  async around(perform, write) {
    const { kind, state, op } = write;
    await requireGuest(write);
    if ((await perform()) && kind === "update") op.record({ id: state.name, name: state.name, comment: state.comment });
    if (kind !== "delete") await reconcileMembers(write);
  },
});

export const ipSet = tiedToGuest(guestInScope, ipSetObject);
