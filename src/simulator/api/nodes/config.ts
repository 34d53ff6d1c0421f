import { assertUnmodified } from "../../core/errors.ts";
import { configId, interfaceName, ipv4, listOf, macAddress } from "../../core/formats.ts";
import { integer, numbered, oneOf, type Params, required, text, typed } from "../../core/params.ts";
import { properties } from "../../core/properties.ts";
import { get, needs, put } from "../../core/route.ts";
import { sha1, splitList } from "../../core/text.ts";
import { ACME_DOMAIN_SLOTS, acmeDomain, acmeOrderOf, acmeSettings, nodeConfigs } from "../../model/acme.ts";

const SETTINGS: Params = {
  acme: acmeSettings,
  ...numbered("acmedomain", ACME_DOMAIN_SLOTS, acmeDomain),
  "ballooning-target": integer(0, 100),
  description: text({ maxLength: 65536 }),
  "startall-onboot-delay": integer(0, 300),
  wakeonlan: properties(
    { mac: required(macAddress), "bind-interface": interfaceName, "broadcast-address": ipv4 },
    { defaultKey: "mac" },
  ),
};

const digestOf = (config: object): string | undefined =>
  Object.keys(config).length > 0 ? sha1(JSON.stringify(config)) : undefined;

export const configRoutes = [
  get(
    "/nodes/{node}/config",
    { allow: needs("/", "Sys.Audit"), params: { property: oneOf(Object.keys(SETTINGS).join(" ")) } },
    ({ cluster, node }, { property }) => {
      const config = nodeConfigs(cluster).get(node.name) ?? {};
      const all = Object.fromEntries(Object.entries(config).map(([key, value]) => [key, typed(SETTINGS[key], value)]));
      return property ? { [property]: all[property] } : { ...all, digest: digestOf(config) };
    },
  ),
  put(
    "/nodes/{node}/config",
    {
      allow: needs("/", "Sys.Modify"),
      params: { ...SETTINGS, delete: listOf(configId), digest: text({ maxLength: 40 }) },
    },
    ({ cluster, node, raw }) => {
      const { node: _, delete: unset, digest, ...settings } = raw;
      const held = nodeConfigs(cluster).get(node.name) ?? {};
      assertUnmodified(digestOf(held) ?? digest ?? "", digest);
      const config = { ...held, ...settings };
      for (const key of splitList(unset)) delete config[key];
      // Notes are stored as comment lines.
      const notes = config.description?.replace(/\n+$/, "");
      if (notes) config.description = `${notes}\n`;
      else delete config.description;
      acmeOrderOf(cluster, config);
      cluster.assertQuorum();
      nodeConfigs(cluster).set(node.name, config);
    },
  ),
];
