/** DNS plugins, as far as zones need them: they can be named, and their servers are never asked. */
import { fail } from "../../core/errors.ts";
import { checked } from "../../core/formats.ts";
import { integer, oneOf, required, text } from "../../core/params.ts";
import { needs, post, type Route } from "../../core/route.ts";
import { slice } from "../../model/cluster.ts";
import { locking } from "./sections.ts";
import { edit } from "./state.ts";

export const dnsPlugins = slice(() => new Set<string>());

const params = {
  ...locking,
  dns: required(checked(/^[a-z][a-z0-9]*[a-z0-9]$/i, "dns ID '%s' contains illegal characters")),
  type: required(oneOf("powerdns")),
  url: required(text()),
  key: required(text()),
  fingerprint: text(),
  ttl: integer(),
  reversemaskv6: integer(),
  reversev6mask: integer(),
};

export const dnsRoutes: Route[] = [
  post("/cluster/sdn/dns", { allow: needs("/sdn/dns", "SDN.Allocate"), params }, ({ cluster, raw }, { dns }) =>
    edit(cluster, "create sdn dns object failed", raw["lock-token"], () => {
      if (dnsPlugins(cluster).has(dns)) fail(`sdn dns object ID '${dns}' already defined`);
      dnsPlugins(cluster).add(dns);
    }),
  ),
];
