import { defineObject, idOutput, type Write } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { flag, type StateOf, text } from "../../schema/attributes.ts";
import { textIfKnown } from "../../schema/values.ts";
import { tiedToGuest } from "../guest-tie.ts";
import { checkName, checkUserId } from "./fields.ts";
import { fetchGrant, type Holder, pathCodec, writeGrant } from "./grants.ts";

const attributes = {
  id: idOutput,
  path: text("What the role applies to, such as `/vms` or `/storage/local`.", {
    required: true,
    replace: true,
    codec: pathCodec,
    refersTo: [
      "/vms/{guest}",
      "/storage/{storage}",
      "/pool/{pool}",
      "/access/groups/{group}",
      "/sdn/zones/{zone}",
      "/mapping/pci/{pciMapping}",
      "/mapping/usb/{usbMapping}",
      "/mapping/dir/{dirMapping}",
    ],
  }),
  role_id: text("The role to grant.", { required: true, replace: true, refersTo: ["{role}"] }),
  propagate: flag("Whether the role also applies below the path.", { default: true }),
  user_id: text("The user who holds it.", {
    replace: true,
    conflicts: ["group_id", "token_id"],
    check: checkUserId,
    refersTo: ["{user}"],
  }),
  group_id: text("The group that holds it.", {
    replace: true,
    conflicts: ["token_id"],
    check: checkName,
    refersTo: ["{group}"],
  }),
  token_id: text("The API token that holds it.", {
    replace: true,
    check: matching(/^[^\s=]+@[\w.-]+![\w.-]+$/, 'a token\'s ID without its secret, such as "ci@pve!deploy"'),
    refersTo: ["{token}"],
  }),
};

type Acl = StateOf<typeof attributes>;

function holderOf({ user_id, group_id, token_id }: Acl): Holder {
  if (token_id) return { type: "token", id: token_id };
  return user_id ? { type: "user", id: user_id } : { type: "group", id: group_id ?? "" };
}

async function send(_: unknown, { api, state, kind }: Write<Acl>): Promise<undefined> {
  await writeGrant(api, holderOf(state), state, kind === "delete" ? "revoke" : "grant");
}

const grant = defineObject({
  noun: "grant",
  description: "Grants one role on one path to a user, a group or an API token.",
  attributes,
  collection: "/access/acl",
  path: "/access/acl",
  adopts: true,
  id: (state) => `${state.path}?${holderOf(state).id}?${state.role_id}`,
  importExample: "/vms?alice@pve?PVEVMUser",
  adopt: {
    async find({ api }) {
      const rows = await api.shared<{ path: string; roleid: string; type: string; ugid: string }[]>("/access/acl");
      return rows.map(({ path, roleid, type, ugid }) => ({ path, role_id: roleid, [`${type}_id`]: ugid }));
    },
  },
  parseId(id) {
    const [, path, holder = "", role_id] = /^([^?]+)\?(.+)\?([^?]+)$/.exec(id) ?? [];
    const kind = /@.*!/.test(holder) ? "token_id" : holder.includes("@") ? "user_id" : "group_id";
    return path ? { path, role_id, [kind]: holder } : undefined;
  },
  validate({ user_id, group_id, token_id }, report) {
    if (!(user_id ?? group_id ?? token_id))
      report.error("The grant has no holder", "Set user_id, group_id or token_id.");
  },
  async fetch(state, api) {
    const held = await fetchGrant(api, holderOf(state), state);
    return held && { ...state, propagate: held.propagate };
  },
  send: { create: send, update: send, delete: send },
});

export const acl = tiedToGuest(
  (values) => Number(/^\/*vms\/+(\d+)\/*$/.exec(textIfKnown(values, "path")?.trim() ?? "")?.[1]) || undefined,
  grant,
);
