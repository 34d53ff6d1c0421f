import { readOrList } from "../../objects/audited.ts";
import { defineObject, idOutput, type Row } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { type Api, apiPath, atLeast } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { flag, text } from "../../schema/attributes.ts";
import { trimmedCodec } from "../../schema/codecs.ts";
import { checkExpiry, checkUserId, expiryCodec, NEVER } from "./fields.ts";

function usersWithTokens(api: Api): Promise<{ userid: string; tokens?: Row[] }[]> {
  return api.shared("/access/users", { full: true });
}

export const token = defineObject({
  noun: "API token",
  description: "An API token of a user.",
  collection: "/access/users/{user_id}/token/{token_name}",
  path: "/access/users/{user_id}/token/{token_name}",
  id: "{user_id}!{token_name}",
  importExample: "ci@pve!deploy",
  adopt: {
    async find({ api }) {
      const users = await usersWithTokens(api);
      return users.flatMap(({ userid, tokens }) =>
        (tokens ?? []).map(({ tokenid = null }) => ({ user_id: userid, token_name: tokenid })),
      );
    },
  },
  unset: "empty",
  attributes: {
    id: { ...idOutput, names: "token" },
    user_id: text("The user that it belongs to.", {
      required: true,
      replace: true,
      check: checkUserId,
      refersTo: ["{user}"],
    }),
    token_name: text("Its name among that user's tokens.", {
      required: true,
      replace: true,
      check: matching(
        /^[A-Za-z][\w.-]+$/,
        "a letter and then one or more letters, digits, dots, hyphens or underscores",
      ),
    }),
    comment: text("A note shown beside the token.", { codec: trimmedCodec }),
    expiration_date: text("When it expires, as an RFC 3339 time.", {
      api: "expire",
      serverDefault: NEVER,
      codec: expiryCodec,
      check: (time) => (time === "" ? undefined : checkExpiry(time)),
    }),
    privileges_separation: flag("Whether it needs grants of its own. If not, it has all of its user's rights.", {
      api: "privsep",
      default: true,
    }),
    value: text("The whole token, `user@realm!name=secret`. The server tells it once, so it is null after an import.", {
      api: false,
      output: true,
      sensitive: true,
    }),
  },
  fetch: ({ user_id, token_name }, api) =>
    readOrList(api, api.get(apiPath`/access/users/${user_id}/token/${token_name}`), {
      async find() {
        const users = await usersWithTokens(api);
        return users.find(({ userid }) => userid === user_id)?.tokens?.find(({ tokenid }) => tokenid === token_name);
      },
      needs: ["Sys.Audit", "/access/groups"],
    }),
  // Before 9.1 the server ignores an empty comment, but trims a blank one away.
  params: async (params, { api }) =>
    params.comment === "" && !atLeast(await api.version(), "9.1") ? { ...params, comment: " " } : params,
  send: {
    async create(params, { api, state }) {
      const path = apiPath`/access/users/${state.user_id}/token/${state.token_name}`;
      // A token whose secret was lost with the answer is of no use: it is removed, and made again.
      const happened = (): Promise<boolean> => unless(api.write("DELETE", path), "absent").then(() => false);
      const reply = await api.write<{ "full-tokenid": string; value: string }>("POST", path, params, { happened });
      return reply && { value: `${reply["full-tokenid"]}=${reply.value}` };
    },
  },
});
