import { memberFault, writeMembers } from "../../guest/firewall/members.ts";
import { networkKey } from "../../guest/firewall/networks.ts";
import { decodeRow, defineObject, legacyId, type Row, type Write } from "../../objects/index.ts";
import { type Api, apiPath } from "../../pve/api.ts";
import { blocks, flag, type StateOf, text } from "../../schema/attributes.ts";
import { objectsAt } from "../../schema/values.ts";
import { tiedToGuest } from "../guest-tie.ts";
import { rivalOfAttribute, things } from "../rivals.ts";
import { commentField, foldedCodec, nameCheck, networkCodec } from "./fields.ts";
import {
  firewallPath,
  guestInScope,
  namedInScope,
  ofGuest,
  requireGuest,
  type Scope,
  scopeAttributes,
  writeRenaming,
} from "./scope.ts";
import { addressUse } from "./users.ts";

const memberAttributes = {
  name: text("An address, a network or an alias.", {
    api: "cidr",
    required: true,
    codec: networkCodec("cleared"),
    check: memberFault,
    refersTo: ["{alias}", "dc/{alias}"],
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
  name: text("Its name, which rules write after a `+`.", {
    required: true,
    codec: foldedCodec,
    check: nameCheck(64),
    names: "ipSet",
  }),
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

function reconcileMembers({ api, state, prior }: Write<IpSet>): Promise<void> {
  const stated = new Set((prior?.cidr ?? []).map(keyOf));
  return writeMembers(api, setPath(state), {
    members: state.cidr.map(({ name, nomatch, comment }) => ({ cidr: name, nomatch, comment: comment ?? "" })),
    removable: (key) => stated.has(key),
    attribute: (index) => ["cidr", index, "name"],
  });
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

export const ipSet = tiedToGuest(
  guestInScope,
  rivalOfAttribute("proxmox_virtual_environment_firewall_ipset", ofGuest(things.ipSet), ipSetObject),
);
