import type { Connection } from "../../objects/connection.ts";
import { column, defineObject, legacyId, listDataSource, objectDataSource } from "../../objects/index.ts";
import type { Api } from "../../pve/api.ts";
import { type Codec, field, flag, text, textList, textSet, types } from "../../schema/attributes.ts";
import { textCodec, trimmedCodec } from "../../schema/codecs.ts";
import type { Change, Operation } from "../../schema/resource.ts";
import type { KnownValues, Values } from "../../schema/values.ts";
import { secretAt, secretChanged, withTwin } from "../../schema/write-only.ts";
import { checkExpiry, checkUserId, expiryCodec, NEVER } from "./fields.ts";
import { allGrants, grantsOf, inlineGrants, refreshGrants, writeGrants } from "./grants.ts";

/** The server writes `x` here when a user enrols a second factor. That is not drift, and must not be cleared. */
const keysCodec: Codec<string> = { ...textCodec, normalize: (keys) => keys.replace(/^x(!.*)?$/, "") };

const isToken = (api: Api): boolean => api.user.includes("!");

function hasNewPassword(prior: KnownValues, config: Values): boolean {
  return Boolean(secretAt(config, "password")) && secretChanged(prior, config, "password");
}

/** Proxmox lets no API token change a password, so say so before anything is written. */
function planPassword({ prior, config, replace }: Change, op: Operation<Connection | undefined>): void {
  if (!prior || !op.provider || replace.length > 0) return;
  if (!hasNewPassword(prior, config) || !isToken(op.provider.client.api(op))) return;
  const [name, trigger] = config.password ? ["password", "password"] : ["password_wo", "password_wo_version"];
  const remedy =
    "Proxmox lets no API token change a password. Give the provider a username and password for this run. " +
    `If the user has this password already, as after an import, add ${trigger} to ignore_changes.`;
  op.error("The password cannot be changed with an API token", remedy, [name]);
}

async function setPassword(api: Api, connection: Connection, userid: string, password: string): Promise<void> {
  const params = {
    userid,
    password,
    "confirmation-password": api.user === "root@pam" ? undefined : connection.password,
  };
  await api.write("PUT", "/access/password", params, { idempotent: true });
}

export const user = defineObject({
  noun: "user",
  description: "An account in one of the cluster's realms.",
  legacy: true,
  collection: "/access/users",
  path: "/access/users/{user_id}",
  id: "{user_id}",
  importExample: "alice@pve",
  adopt: { leaveOut: ({ userid }) => userid === "root@pam", omit: ["password"] },
  unset: "empty",
  attributes: {
    id: legacyId,
    user_id: text("The name and realm, such as `alice@pve`.", {
      api: "userid",
      required: true,
      replace: true,
      check: checkUserId,
      names: "user",
    }),
    ...withTwin(
      "password",
      text("The password, in realms that keep one. Removing it here leaves it as it is on the server.", {
        api: false,
        sensitive: true,
        check: ({ length }) =>
          length === 0 || (length >= 8 && length <= 64) ? undefined : "It must have from 8 to 64 characters.",
      }),
    ),
    enabled: flag("Whether the user may log in.", { api: "enable", default: true }),
    expiration_date: text("When the account expires, as an RFC 3339 time. The default means never.", {
      api: "expire",
      default: NEVER,
      codec: expiryCodec,
      check: checkExpiry,
    }),
    first_name: text("The given name.", { api: "firstname", default: "", codec: trimmedCodec }),
    last_name: text("The family name.", { api: "lastname", default: "", codec: trimmedCodec }),
    email: text("The address for notifications.", { default: "", codec: trimmedCodec }),
    comment: text("A note shown beside the user.", { default: "", codec: trimmedCodec }),
    keys: text("Key IDs for a realm that demands Yubico OTP.", { default: "", codec: keysCodec }),
    groups: textSet("Every group that the user is in.", { refersTo: ["{group}"] }),
    acl: inlineGrants,
  },
  plan: planPassword,
  params: (params, { kind, state }) =>
    kind === "create" ? { ...params, password: state.password || state.password_wo || undefined } : params,
  derive: async (_, { user_id, acl }, api) => ({ acl: await refreshGrants(api, { type: "user", id: user_id }, acl) }),
  async around(perform, write) {
    const { kind, state, prior, api, op } = write;
    await perform();
    await writeGrants({ type: "user", id: state.user_id }, write);
    const password = state.password ?? state.password_wo;
    if (kind !== "update" || !password || !prior || !hasNewPassword(prior, state)) return;
    await setPassword(api, op.provider, state.user_id, password);
  },
});

export const userDataSource = objectDataSource(user, {
  description: "Reads one user.",
  omit: ["password"],
  attributes: {
    acl: allGrants,
    groups: textList("The groups that the user is in.", { output: true, serverDefault: [] }),
  },
  derive: async (_, { user_id }, api) => ({ acl: await grantsOf(api, { type: "user", id: String(user_id) }) }),
});

export const usersDataSource = listDataSource({
  description: "Lists the users, in parallel lists sorted by ID.",
  legacy: true,
  path: "/access/users",
  params: () => ({ full: true }),
  item: user.declaration,
  sortBy: "userid",
  attributes: {
    id: legacyId,
    user_ids: textList("The users' IDs.", { output: true }),
    enabled: field(types.list(types.boolean), "Whether each may log in.", { output: true }),
    expiration_dates: textList("When each expires.", { output: true }),
    first_names: textList("Their given names.", { output: true }),
    last_names: textList("Their family names.", { output: true }),
    emails: textList("Their addresses.", { output: true }),
    comments: textList("Their notes.", { output: true }),
    keys: textList("Their second-factor key IDs.", { output: true }),
    groups: field(types.list(types.list(types.string)), "The groups that each is in.", { output: true }),
  },
  result: (users) => ({
    id: "users",
    user_ids: column(users, "user_id"),
    enabled: column(users, "enabled"),
    expiration_dates: column(users, "expiration_date"),
    first_names: column(users, "first_name"),
    last_names: column(users, "last_name"),
    emails: column(users, "email"),
    comments: column(users, "comment"),
    keys: column(users, "keys"),
    groups: users.map(({ groups }) => groups ?? []),
  }),
});
