import type { Endpoint } from "../../net/endpoint.ts";
import { parseEndpoint, urlOf } from "../../pve/client/settings.ts";
import { hideCredentials } from "../../pve/formats/url.ts";
import { splitList } from "../../schema/codecs.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { rank, refuse, type Setting, type Sources } from "./sources.ts";

/** Whose arguments give the login and the TLS settings. */
export type Peer = "bpg" | "telmate";

export interface Target {
  readonly peer: Peer;
  readonly found: Setting;
  readonly endpoints: readonly Endpoint[];
}

/** The endpoints that are given at the highest level: one target, or several that name the same server. */
export function targetsOf(sources: Sources): [Target, ...Target[]] {
  const given = (["endpoints", "endpoint", "pm_api_url"] as const).flatMap((key) => {
    const found = sources.get(key);
    return found ? [{ key, found }] : [];
  });
  const level = Math.max(...given.map(({ found }) => rank(found)));
  const [first, ...others] = given
    .filter(({ found }) => rank(found) === level)
    .map(({ key, found }) => target(key, found));
  if (!first) {
    const remedy =
      'Set endpoint = "https://pve.example.com:8006/" in the provider block, or PROXMOX_VE_ENDPOINT (pm_api_url or PM_API_URL in Telmate\'s spelling).';
    throw new Problem("No endpoint for Proxmox VE", remedy);
  }
  const urls = first.endpoints.map(urlOf);
  const rival = others.find(({ endpoints }) => !endpoints.some((each) => urls.includes(urlOf(each))));
  if (!rival) return [first, ...others];
  const both = [first, rival].map(({ found }) => `${found.name} is ${hideCredentials(found.text)}`).join(", and ");
  throw new Problem(
    "Two different endpoints",
    `${both}. Keep one; for two clusters, use provider aliases.`,
    rival.found.path,
  );
}

function target(key: string, found: Setting): Target {
  const peer = key === "pm_api_url" ? "telmate" : "bpg";
  // A list is split at characters that a password may hold, so this comes first. `#v1:` starts the web interface's bookmark.
  if (found.text.replace(/#v1:.*/, "").includes("@")) {
    const remedy = "Write a node's address alone, and give the login in its own arguments.";
    throw refuse(found, `Found ${JSON.stringify(hideCredentials(found.text))}. ${remedy}`);
  }
  const endpoints = (key === "endpoints" ? splitList(found.text) : [found.text]).flatMap((text) => {
    const parsed = parseEndpoint(text);
    const shown = JSON.stringify(hideCredentials(text));
    if (!parsed) throw refuse(found, `Found ${shown}. Write a node's address, such as https://pve.example.com:8006/.`);
    if (peer === "telmate" || parsed[0]?.secure) return parsed;
    throw refuse(found, `Found ${shown}. Proxmox VE speaks only HTTPS: write https:// instead.`);
  });
  if (endpoints.length === 0) throw refuse(found, "It names no node.");
  return { peer, found, endpoints };
}
