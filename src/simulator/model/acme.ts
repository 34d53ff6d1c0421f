/** ACME accounts and plugins, and the node configurations that say which certificates to order. */
import { fail } from "../core/errors.ts";
import { checked, configId, listOf } from "../core/formats.ts";
import { required } from "../core/params.ts";
import { type Options, properties } from "../core/properties.ts";
import { SectionFile } from "../core/section-file.ts";
import { type Cluster, slice } from "./cluster.ts";

export interface AcmeAccount {
  readonly account: { contact: string[]; readonly createdAt: string; readonly status: string };
  readonly directory: string;
  readonly location: string;
  readonly tos: string | undefined;
}

export const acme = slice(() => ({
  accounts: new Map<string, AcmeAccount>(),
  registered: 0,
  plugins: new SectionFile(),
}));

/** The plugins, among which `standalone` comes back whenever it is missing. */
export function acmePlugins(cluster: Cluster): SectionFile {
  const { plugins } = acme(cluster);
  return plugins.has("standalone") ? plugins : plugins.set("standalone", { type: "standalone" });
}

/** The keys of each node's `config` file, as text. */
export const nodeConfigs = slice(() => new Map<string, Readonly<Options>>());

export const ACME_DOMAIN_SLOTS = 6;

const domain = checked(/^[a-z\d][\w-]*(\.[a-z\d][\w-]*)+$/i, "value '%s' does not look like a valid domain name!");
const alias = checked(/^\w[\w-]*(\.\w[\w-]*)+$/, "value '%s' does not look like a valid alias name!");

export const acmeSettings = properties({ account: configId, domains: listOf(domain) });
export const acmeDomain = properties({ domain: required(domain), plugin: configId, alias }, { defaultKey: "domain" });

/** What a node's configuration would order. Fails if it is not sound. */
export function acmeOrderOf(cluster: Cluster, config: Readonly<Options>): { account: string; domains: string[] } {
  const { account = "default", domains } = acmeSettings.parse(config.acme);
  const keys = new Map<string, string>();
  for (const name of domains?.toLowerCase().split(";") ?? []) {
    if (keys.has(name)) fail(`duplicate domain '${name}' in ACME config properties`);
    keys.set(name, "acme");
  }
  for (const key of Object.keys(config).filter((each) => each.startsWith("acmedomain"))) {
    const { domain: given = "", plugin = "standalone" } = acmeDomain.parse(config[key]);
    const name = given.toLowerCase();
    if (keys.has(name)) fail(`duplicate domain '${name}' in ACME config properties '${key}' and '${keys.get(name)}'`);
    if (!acmePlugins(cluster).has(plugin)) fail(`plugin '${plugin}' for domain '${name}' not found!`);
    keys.set(name, key);
  }
  return { account, domains: [...keys.keys()] };
}
