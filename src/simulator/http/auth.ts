import type { IncomingHttpHeaders } from "node:http";
import { fail } from "../core/errors.ts";
import { percentDecode } from "../core/text.ts";
import type { User } from "../model/access.ts";
import { Caller } from "../model/caller.ts";
import type { Cluster } from "../model/cluster.ts";
import { HttpError } from "./request.ts";

function credential(header: string | undefined, name: string): string | undefined {
  const value = new RegExp(`(?:^|\\s)${name}(?:=| )([^;]*)`).exec(header ?? "")?.[1];
  return value && percentDecode(value);
}

function refuse(reason: string): never {
  throw new HttpError(401, reason, "");
}

function live(cluster: Cluster, { expire }: { expire: number }): boolean {
  return expire === 0 || expire >= cluster.clock.epoch();
}

function activeUser(cluster: Cluster, userid: string): User {
  const user = cluster.access.users.get(userid);
  if (user?.enable && live(cluster, user)) return user;
  if (cluster.pve === 9) refuse("Authentication failed!");
  return refuse(
    user
      ? user.enable
        ? `user '${userid}' access expired`
        : `user '${userid}' is disabled`
      : `no such user ('${userid}')`,
  );
}

function tokenHolder(cluster: Cluster, value: string): string {
  const reject = (onPve8: string): never => refuse(cluster.pve === 8 ? onPve8 : "Authentication failed!");
  const [, userid = "", name = "", secret] = /^(.*)!([^!]*)=(.*)$/.exec(value) ?? reject("no tokenid specified");
  const token = activeUser(cluster, userid).tokens.get(name) ?? reject(`no such token '${name}' for user '${userid}'`);
  if (!live(cluster, token)) reject(`token '${name}' access expired`);
  if (token.secret !== secret) reject("invalid token value!");
  return `${userid}!${name}`;
}

/** Identifies the sender by ticket or, failing that, by token. With `needsCsrf`, a ticket alone is not enough. */
export function authenticate(cluster: Cluster, headers: IncomingHttpHeaders, needsCsrf: boolean): Caller {
  if (cluster.restarting) fail("Unable to load access control list: Connection refused");
  const ticket = credential(headers.cookie, "PVEAuthCookie") ?? credential(headers.authorization, "PVEAuthCookie");
  if (!ticket) {
    const token = credential(headers.authorization, "PVEAPIToken") ?? refuse("No ticket");
    return new Caller(cluster.access, tokenHolder(cluster, token));
  }
  const userid =
    cluster.tickets.holder(ticket) ??
    refuse(cluster.pve === 8 ? "permission denied - invalid PVE ticket" : "Authentication failed!");
  activeUser(cluster, userid);
  if (needsCsrf && cluster.tickets.csrfHolder(String(headers.csrfpreventiontoken)) !== userid) {
    refuse("Permission denied - invalid csrf token");
  }
  return new Caller(cluster.access, userid);
}
