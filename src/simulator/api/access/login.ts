/** Tickets and passwords. */
import { ApiError, fail, forbidden } from "../../core/errors.ts";
import { flag, required, text, type Values } from "../../core/params.ts";
import { allOf, type Guard, get, post, put, type Route, world } from "../../core/route.ts";
import { splitList } from "../../core/text.ts";
import { type Access, ROOT } from "../../model/access.ts";
import { Caller } from "../../model/caller.ts";
import { type Cluster, slice } from "../../model/cluster.ts";
import { normalPath, notablePaths } from "./acl.ts";
import { assertPassword, assertPasswordSettable, canonicalUserId, realms } from "./realms.ts";
import { privilegeList } from "./roles.ts";
import { mayAllocateUser, overUser, realmId, splitUserId, userid, userNamed } from "./rules.ts";
import { assertSecondFactor, currentPassword, factorsOf, reauthenticate } from "./tfa.ts";
import { newPassword } from "./users.ts";

/** What a partial ticket names in place of a user, so that it opens nothing. */
const CHALLENGE = `!tfa!${encodeURIComponent('{"totp":true}')}`;
/** The user behind each partial ticket. */
const challenged = slice(() => new Map<string, string>());

const CAPABILITIES: Readonly<Record<string, RegExp>> = {
  vms: /^(VM\.|Permissions\.Modify)/,
  access: /^(User\.|Group\.|Permissions\.Modify)/,
  storage: /^(Datastore\.|Permissions\.Modify)/,
  nodes: /^(Sys\.|Permissions\.Modify)/,
  sdn: /^(SDN\.|Permissions\.Modify)/,
  mapping: /^(Mapping\.|Permissions\.Modify)/,
  dc: /^(Sys\.Audit|Sys\.Modify|SDN\.)/,
};

/** The privileges that a user has anywhere below each top-level path. */
function capabilities(access: Access, id: string): Record<string, unknown> {
  const paths = [...notablePaths(access), "/mapping"];
  const groups = Object.entries(CAPABILITIES).map(([group, relevant]) => {
    const tops = group === "vms" || group === "storage" ? [group, "pool"] : [group];
    const held = paths
      .filter((path) => tops.includes(path.split("/")[1] || "dc"))
      .flatMap((path) => [...access.permissions(id, path).keys()]);
    return [group, Object.fromEntries(held.filter((name) => relevant.test(name)).map((name) => [name, 1]))];
  });
  return Object.fromEntries(groups);
}

const loginParams = {
  username: required(text({ maxLength: 64 })),
  realm: realmId,
  password: required(text()),
  otp: text(),
  path: text({ maxLength: 64, requires: "privs" }),
  privs: { ...privilegeList, maxLength: 64, requires: "path" },
  "new-format": flag,
  "tfa-challenge": text(),
};
type Login = Values<typeof loginParams>;

/** Throws unless the credentials are right. True if a second factor is still owed. */
function checkCredentials(cluster: Cluster, id: string, { password, otp, "tfa-challenge": challenge }: Login): boolean {
  const user = userNamed(cluster.access, id);
  const now = cluster.clock.epoch();
  if (!user.enable || (user.expire > 0 && user.expire < now)) fail("user is disabled or expired");
  if (challenge !== undefined) {
    const live = cluster.tickets.holder(challenge) === CHALLENGE && challenged(cluster).get(challenge) === id;
    if (!live || otp !== undefined) fail("invalid challenge");
    assertSecondFactor(user, password, now);
    return false;
  }
  const holder = cluster.tickets.holder(password);
  if (holder === id || holder === ROOT) return false;
  assertPassword(cluster, id, password);
  const enrolled = factorsOf(user).length > 0;
  if (!enrolled && realms(cluster).get(splitUserId(id).realm)?.options.tfa) fail("missing required 2nd keys");
  if (enrolled && otp !== undefined) assertSecondFactor(user, otp, now);
  return enrolled && otp === undefined;
}

function admit(cluster: Cluster, caller: Caller, input: Login): Record<string, unknown> {
  const owesFactor = checkCredentials(cluster, caller.id, input);
  if (input.path && input.privs) caller.require(normalPath(input.path) ?? forbidden(), ...splitList(input.privs));
  if (!owesFactor)
    return { ...(!input.path && cluster.tickets.issue(caller.id)), cap: capabilities(cluster.access, caller.id) };
  const partial = cluster.tickets.issue(CHALLENGE);
  challenged(cluster).set(partial.ticket, caller.id);
  return { ...partial, NeedTFA: 1 };
}

/** Unlike other alternatives, the second one here tells what is missing. */
const mayChangePassword: Guard = (caller, raw) => {
  if (caller.id !== raw.userid) allOf(mayAllocateUser, overUser("User.Modify"))(caller, raw);
};

export const loginRoutes: readonly Route[] = [
  get("/access/ticket", { allow: world }, () => null),
  post("/access/ticket", { allow: world, params: loginParams }, ({ cluster }, input) => {
    const username = canonicalUserId(cluster, input.realm ? `${input.username}@${input.realm}` : input.username);
    const caller = new Caller(cluster.access, username);
    try {
      const clustername = caller.can("/", "Sys.Audit") ? cluster.name : undefined;
      return { username, ...admit(cluster, caller, input), clustername };
    } catch (error) {
      throw error instanceof ApiError ? new ApiError(401, "authentication failure\n") : error;
    }
  }),
  put(
    "/access/password",
    {
      allow: mayChangePassword,
      ticketOnly: true,
      params: { userid, password: required(newPassword), "confirmation-password": currentPassword },
    },
    (call, { userid: id, password, "confirmation-password": confirmation }) => {
      const user = reauthenticate(call, id, "confirmation-password", confirmation);
      if (!call.caller.isRoot && call.caller.id !== id && splitUserId(id).realm === "pam") forbidden();
      assertPasswordSettable(call.cluster, id);
      user.password = password;
    },
  ),
];
