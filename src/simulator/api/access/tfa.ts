/** Second factors. Only TOTP is simulated. */
import { randomUUID } from "node:crypto";
import { ApiError, badParams, fail, forbidden } from "../../core/errors.ts";
import { oneOf, required, text } from "../../core/params.ts";
import { del, either, get, post, type Route } from "../../core/route.ts";
import { ROOT, type User } from "../../model/access.ts";
import type { Job } from "../../model/tasks.ts";
import { assertPassword } from "./realms.ts";
import { isSelf, overUser, userid, userNamed } from "./rules.ts";
import { matchingStep, parseTotpUri, type Totp } from "./totp.ts";

interface Factor {
  readonly id: string;
  readonly description: string;
  readonly created: number;
  readonly totp: Totp;
  /** A code works once, and none older works after it. */
  lastStep: number;
}

const factors = new WeakMap<User, Factor[]>();

export const currentPassword = text({ minLength: 5, maxLength: 64 });
export const factorsOf = (user: User): Factor[] => factors.get(user) ?? [];

function setFactors(user: User, list: Factor[]): void {
  factors.set(user, list);
  if (list.length > 0) user.details.keys = "x";
  else delete user.details.keys;
}

/** `response` reads `totp:<code>`. */
export function assertSecondFactor(user: User, response: string, now: number): void {
  for (const factor of factorsOf(user)) {
    const step = matchingStep(factor.totp, /^totp:(.*)$/.exec(response)?.[1] ?? "", now);
    if (step === undefined || step <= factor.lastStep) continue;
    factor.lastStep = step;
    return;
  }
  fail("failed 2nd factor");
}

/** Whoever changes a user's credentials gives their own password, in the parameter `key`. root@pam need not. */
export function reauthenticate({ cluster, caller }: Job, id: string, key: string, password: string | undefined): User {
  const user = userNamed(cluster.access, id);
  if (caller.isRoot) return user;
  if (id === ROOT) forbidden();
  assertPassword(cluster, caller.id, password ?? badParams({ [key]: "password is required to modify user" }));
  return user;
}

const change = { allow: either(isSelf, overUser("User.Modify")), ticketOnly: true };

const add = post(
  "/access/tfa/{userid}",
  {
    ...change,
    params: {
      userid,
      type: required(oneOf("totp u2f webauthn recovery yubico")),
      description: text({ maxLength: 255 }),
      totp: text(),
      value: text(),
      challenge: text(),
      password: currentPassword,
    },
  },
  (call, input) => {
    const user = reauthenticate(call, input.userid, "password", input.password);
    if (input.type !== "totp") throw new ApiError(501, `second factors of type '${input.type}' are not simulated\n`);
    const description = input.description ?? fail("'description' is required for new entries");
    const totp =
      parseTotpUri(input.totp ?? fail("missing 'totp' parameter for 'totp' entries")) ?? fail("invalid otp uri");
    const created = call.cluster.clock.epoch();
    const code = input.value ?? fail("missing 'value' parameter for 'totp' entries");
    if (matchingStep(totp, code, created) === undefined) fail("failed to verify TOTP challenge");
    const id = `totp-${randomUUID()}`;
    setFactors(user, [...factorsOf(user), { id, description, created, totp, lastStep: 0 }]);
    return { id };
  },
);

export const tfaRoutes: readonly Route[] = [
  get(
    "/access/tfa/{userid}",
    { privileged: true, allow: either(isSelf, overUser("User.Modify", "Sys.Audit")), params: { userid } },
    ({ cluster }, input) =>
      factorsOf(userNamed(cluster.access, input.userid)).map(({ id, description, created }) => ({
        type: "totp",
        id,
        description,
        created,
      })),
  ),
  add,
  del("/access/tfa/{userid}/{id}", { ...change, params: { userid, password: currentPassword } }, (call, input) => {
    const user = reauthenticate(call, input.userid, "password", input.password);
    const kept = factorsOf(user).filter(({ id }) => id !== input.id);
    if (kept.length === factorsOf(user).length) fail("no such entry");
    setFactors(user, kept);
  }),
];
