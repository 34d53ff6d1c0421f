import {
  column,
  defineObject,
  legacyId,
  listDataSource,
  objectDataSource,
  requireVersion,
} from "../../objects/index.ts";
import type { Gate } from "../../objects/versions.ts";
import { field, flag, text, textList, textSet, types } from "../../schema/attributes.ts";
import { textsIfKnown } from "../../schema/values.ts";
import { checkName } from "./fields.ts";

function gateOf(privilege: string): Gate {
  if (privilege === "VM.Monitor") return { until: "9.0", instead: "Grant the VM.GuestAgent privileges or Sys.Audit." };
  return /^VM\.(GuestAgent\.|Replicate$)/.test(privilege) ? { since: "9.0" } : {};
}

export const role = defineObject({
  noun: "role",
  description: "A named set of privileges, to be granted on a path.",
  legacy: true,
  collection: "/access/roles",
  path: "/access/roles/{role_id}",
  id: "{role_id}",
  importExample: "Deployer",
  adopt: { leaveOut: ({ special }) => Number(special) === 1 },
  unset: "empty",
  attributes: {
    id: legacyId,
    role_id: text("The role's name. Names that start with `PVE` are reserved.", {
      api: "roleid",
      required: true,
      replace: true,
      check: checkName,
      names: "role",
    }),
    privileges: textSet("Its privileges, such as `VM.Audit`.", { api: "privs", required: true, serverDefault: [] }),
  },
  reshape: (row) => ({ privs: Object.keys(row).sort() }),
  async plan({ config }, op) {
    const api = op.provider?.client.api(op);
    if (!api) return;
    for (const privilege of textsIfKnown(config, "privileges") ?? []) {
      await requireVersion(api, gateOf(privilege), `The privilege ${privilege}`, ["privileges"]);
    }
  },
});

export const roleDataSource = objectDataSource(role, { description: "Reads one role." });

export const rolesDataSource = listDataSource({
  description: "Lists the roles, in parallel lists sorted by name.",
  legacy: true,
  path: "/access/roles",
  item: { attributes: { ...role.attributes, special: flag("Whether it is built in.", { serverDefault: false }) } },
  sortBy: "roleid",
  attributes: {
    id: legacyId,
    role_ids: textList("The roles' names.", { output: true }),
    privileges: field(types.list(types.set(types.string)), "The privileges of each.", { output: true }),
    special: field(types.list(types.boolean), "Whether each is built in.", { output: true }),
  },
  result: (roles) => ({
    id: "roles",
    role_ids: column(roles, "role_id"),
    privileges: column(roles, "privileges"),
    special: column(roles, "special"),
  }),
});
