import { randomUUID } from "node:crypto";
import { badParams, fail } from "../../core/errors.ts";
import { configId, listOf } from "../../core/formats.ts";
import { flag, integer, only, required, text } from "../../core/params.ts";
import { del, either, get, post, put, type Route } from "../../core/route.ts";
import { bit, splitList, truthy } from "../../core/text.ts";
import type { Access, Token } from "../../model/access.ts";
import { changeAccess, isSelf, NAME, overUser, storedText, userid, userNamed } from "./rules.ts";

const TOKEN = "/access/users/{userid}/token/{tokenid}";
const allow = either(isSelf, overUser("User.Modify"));
const identity = { userid, tokenid: required(text({ pattern: NAME })) };
const params = { ...identity, expire: integer(0), privsep: flag, comment: text() };

export function tokenInfo({ expire, privsep, comment }: Token): Record<string, unknown> {
  return { expire, privsep: bit(privsep), comment };
}

export function tokenNamed(access: Access, { userid, tokenid }: { userid: string; tokenid: string }): Token {
  return userNamed(access, userid).tokens.get(tokenid) ?? fail(`no such token '${tokenid}' for user '${userid}'`);
}

/** A write answers with what was sent as it was sent: as text. */
function echoed({ expire, privsep, comment }: Readonly<Record<string, string>>): Record<string, unknown> {
  return { ...(expire && { expire }), ...(privsep && { privsep }), ...(truthy(comment) && { comment }) };
}

const create = post(
  TOKEN,
  { allow, params },
  async (call, { userid, tokenid, expire = 0, privsep = true, comment }) => {
    const { tokens } = userNamed(call.cluster.access, userid);
    if (tokens.has(tokenid)) badParams({ tokenid: "Token already exists." });
    const token = { secret: randomUUID(), expire, privsep, comment: storedText(comment) };
    await changeAccess(call, "generating token failed", () =>
      tokens.has(tokenid) ? fail("Token already exists.") : tokens.set(tokenid, token),
    );
    const info = { privsep: 1, ...echoed(call.raw) };
    return { "full-tokenid": `${userid}!${tokenid}`, value: token.secret, info };
  },
);

const update = put(
  TOKEN,
  { allow, params: { ...params, regenerate: only(9, flag), delete: only(9, listOf(configId)) } },
  async (call, input) => {
    const token = tokenNamed(call.cluster.access, input);
    await changeAccess(call, "updating token info failed", () => {
      for (const key of splitList(input.delete))
        if (key !== "comment") badParams({ delete: `unknown option '${key}'` });
      token.privsep = input.privsep ?? token.privsep;
      token.expire = input.expire ?? token.expire;
      // Version 8 ignores an empty comment.
      const comment = call.cluster.pve === 8 ? input.comment || token.comment : (input.comment ?? token.comment);
      token.comment = input.delete ? undefined : storedText(comment);
      if (input.regenerate) token.secret = randomUUID();
    });
    const secret = input.regenerate ? { value: token.secret, "full-tokenid": `${input.userid}!${input.tokenid}` } : {};
    return { ...tokenInfo(token), ...echoed(call.raw), ...(input.delete && { comment: undefined }), ...secret };
  },
);

export const tokenRoutes: readonly Route[] = [
  get("/access/users/{userid}/token", { allow, params: { userid } }, ({ cluster }, input) =>
    [...userNamed(cluster.access, input.userid).tokens].map(([tokenid, token]) => ({ tokenid, ...tokenInfo(token) })),
  ),
  get(TOKEN, { allow, params: identity }, ({ cluster }, input) => tokenInfo(tokenNamed(cluster.access, input))),
  create,
  update,
  del(TOKEN, { allow, params: identity }, (call, input) => {
    const { access } = call.cluster;
    tokenNamed(access, input);
    return changeAccess(call, "deleting token failed", () => {
      userNamed(access, input.userid).tokens.delete(input.tokenid);
      access.acl = access.acl.filter(({ ugid }) => ugid !== `${input.userid}!${input.tokenid}`);
    });
  }),
];
