import type { Endpoint } from "../../net/endpoint.ts";
import type { ClientSettings } from "../../pve/client/settings.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import type { KnownValues } from "../../schema/values.ts";
import { targetsOf } from "./endpoint.ts";
import { loginOf } from "./login.ts";
import { trustOf } from "./network.ts";
import { Sources } from "./sources.ts";

/**
 * The settings for root's login on a node outside the cluster, from a resource's arguments. The provider's variables and
 * headers describe the cluster, so they do not apply. Its trust does, unless the resource has its own.
 */
export function otherNodeSettings(
  provider: ClientSettings,
  given: KnownValues,
  around: { readonly home: string; readonly report: Reporter; withProxy(endpoint: Endpoint): Endpoint },
): ClientSettings {
  const sources = new Sources({ ...given, username: "root@pam" }, { HOME: around.home });
  const hasOwnTrust = ["fingerprint", "ca_file", "insecure"].some((name) => sources.argument(name));
  const { trust, timeout, log } = provider;
  return {
    endpoints: targetsOf(sources)[0].endpoints.map(around.withProxy),
    login: loginOf(sources, "bpg", "endpoint").login,
    trust: hasOwnTrust ? { ...trustOf(sources, "bpg", around.report), minVersion: trust.minVersion } : trust,
    names: { endpoint: "the resource's endpoint", login: "the resource's password", insecure: "insecure" },
    timeout,
    log,
  };
}
