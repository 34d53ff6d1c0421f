import type { Login } from "../../pve/client/settings.ts";
import { parseTotpSecret } from "../../pve/client/totp.ts";
import { Problem } from "../../schema/diagnostics.ts";
import type { Peer } from "./endpoint.ts";
import { passwordOf, rank, refuse, type Setting, type Sources } from "./sources.ts";

/** The argument that holds each kind of login's secret, in order of precedence. */
const SECRETS = {
  bpg: ["api_token", "auth_ticket", "password"],
  telmate: ["pm_api_token_secret", "pm_password"],
} as const;

const TOKEN_ID = /^[^\s:/!]+@[\w.-]+![\w.-]+$/;
const HEADER_SAFE = /^[!-~]+$/;

/** The secret that a peer would log in with: any argument before any variable. */
export function secretOf(sources: Sources, peer: Peer): { key: string; found: Setting } | undefined {
  return SECRETS[peer]
    .flatMap((key) => [sources.get(key)].flatMap((found) => (found ? [{ key, found }] : [])))
    .sort((a, b) => rank(b.found) - rank(a.found))[0];
}

export function loginOf(sources: Sources, peer: Peer, endpoint: string): { login: Login; name: string } {
  const secret = secretOf(sources, peer);
  if (!secret) throw noLogin(sources, peer, endpoint);
  const { key, found } = secret;
  const partner = (name: string): Setting => {
    const other = sources.get(name);
    if (other) return other;
    throw new Problem(`Missing ${name}`, `${found.name} is set, and needs ${name} beside it.`, found.path);
  };
  if (key === "api_token") return { login: parseToken(found, found.text), name: found.name };
  if (key === "pm_api_token_secret") {
    const id = partner("pm_api_token_id");
    if (!TOKEN_ID.test(id.text)) throw refuse(id, "Write the token's name alone, as user@realm!name.");
    return { login: parseToken(found, `${id.text}=${found.text}`), name: `${id.name} and ${found.name}` };
  }
  if (key === "auth_ticket") {
    const csrf = partner("csrf_prevention_token");
    if (!/^PVE:[^:]+:[\dA-F]+:/i.test(found.text))
      throw refuse(found, "A ticket starts with PVE:user@realm: and a time.");
    if (!HEADER_SAFE.test(csrf.text)) throw refuse(csrf, "It holds a space or a line break.");
    return { login: { kind: "ticket", ticket: found.text, csrf: csrf.text }, name: found.name };
  }
  const name = partner(peer === "bpg" ? "username" : "pm_user");
  if (name.text.includes("!"))
    throw refuse(name, "That is the name of an API token, which does not log in with a password.");
  const user = name.text.includes("@") ? name.text : `${name.text}@pam`;
  const login = { kind: "password", user, password: passwordOf(found), ...secondFactor(sources, peer) } as const;
  return { login, name: `${name.name} and ${found.name}` };
}

function secondFactor(sources: Sources, peer: Peer): { code?: string; totpKey?: Uint8Array } {
  const code = sources.get(peer === "bpg" ? "otp" : "pm_otp");
  const secret = peer === "bpg" ? sources.get("totp_secret") : sources.argument("totp_secret");
  if (!secret || rank(code) > rank(secret)) return { code: code?.text.replaceAll(" ", "") };
  const totpKey = parseTotpSecret(secret.text);
  if (totpKey) return { totpKey };
  throw refuse(
    secret,
    "Give the Base32 secret that Proxmox showed when TOTP was set up. A six-digit code goes in otp.",
  );
}

function parseToken(found: Setting, text: string): Login {
  const [, id = "", secret = ""] = /^(?:PVEAPIToken[= ])?([^=]*?)\s*(?:=\s*(.*))?$/is.exec(text) ?? [];
  if (TOKEN_ID.test(id) && HEADER_SAFE.test(secret)) return { kind: "token", id, secret };
  const fault = TOKEN_ID.test(id)
    ? `The secret of ${id} ${secret ? "holds a space or a line break" : "is missing"}.`
    : "It does not start with a user, a realm and the token's name.";
  throw refuse(
    found,
    `${fault} Write user@realm!name=secret, such as terraform@pve!ci=00000000-0000-0000-0000-000000000000.`,
  );
}

function noLogin(sources: Sources, peer: Peer, endpoint: string): Problem {
  const wanted =
    peer === "bpg"
      ? "Set api_token (PROXMOX_VE_API_TOKEN), or username and password, or auth_ticket and csrf_prevention_token."
      : "Set pm_api_token_id and pm_api_token_secret (PM_API_TOKEN_ID, PM_API_TOKEN_SECRET), or pm_user and pm_password.";
  const other = secretOf(sources, peer === "bpg" ? "telmate" : "bpg");
  const stray = other ? ` ${other.found.name} is set, but does not go with ${endpoint}.` : "";
  return new Problem("No credentials for Proxmox VE", wanted + stray);
}
