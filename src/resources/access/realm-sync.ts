import { presence, readOrKeep } from "../../objects/absence.ts";
import { apiOf, type Connection, defineResource } from "../../objects/connection.ts";
import { encodeAll, idOutput, leavesOf } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { apiPath } from "../../pve/api.ts";
import { flag, type StateOf, text } from "../../schema/attributes.ts";
import type { Application, Operation } from "../../schema/resource.ts";
import { realmName } from "./fields.ts";

const attributes = {
  id: idOutput,
  realm: { ...realmName, description: "The LDAP or Active Directory realm to synchronise.", api: false as const },
  scope: text("What to synchronise. The realm's default applies if it is omitted.", {
    oneOf: ["users", "groups", "both"],
  }),
  enable_new: flag("Whether new users may log in at once.", { api: "enable-new" }),
  remove_vanished: text("What to remove when it has left the directory: `acl;entry;properties`, fewer, or `none`.", {
    api: "remove-vanished",
    check: matching(
      /^(none|(acl|entry|properties)(;(acl|entry|properties))*)$/,
      '"none", or a list such as "acl;entry"',
    ),
  }),
  full: flag("Whether the directory is the whole truth.", { deprecated: "Use remove_vanished instead." }),
  purge: flag("Whether the grants of removed users go too.", { deprecated: "Use remove_vanished instead." }),
  dry_run: flag("Whether to only log what would change.", { api: "dry-run" }),
};

type Sync = StateOf<typeof attributes>;

async function synchronise({ wanted }: Application<Sync>, op: Operation<Connection>): Promise<Partial<Sync>> {
  const params = encodeAll({ attributes }, leavesOf(attributes), wanted);
  await apiOf(op).task("POST", apiPath`/access/domains/${wanted.realm}/sync`, params, { idempotent: true });
  return { id: wanted.realm };
}

export const realmSync = defineResource({
  description:
    "Synchronises a realm's users and groups when it is created or changed.\n\nDestroying it undoes nothing.",
  attributes,
  identity: ["realm"],
  importExample: "corp",
  create: synchronise,
  update: synchronise,
  read: ({ realm }, op) =>
    readOrKeep<Sync>(apiOf(op), `The realm ${realm}`, async () =>
      (await presence(apiOf(op).get(apiPath`/access/domains/${realm}`))) ? {} : undefined,
    ),
  delete: async () => {},
  import: (realm) => ({ id: realm, realm }),
});
