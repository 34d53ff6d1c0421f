import { defineObject, idOutput, optionsOf, type Row, textOf, type Write } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { type Api, apiPath } from "../../pve/api.ts";
import { hasCode, isAmbiguous, unless } from "../../pve/errors.ts";
import { printProperties } from "../../pve/formats/property-string.ts";
import { field, flag, type StateOf, text, types } from "../../schema/attributes.ts";
import { splitList } from "../../schema/codecs.ts";
import { textsAt } from "../../schema/values.ts";
import { checkConfigId, nodeName } from "../node/fields.ts";
import {
  alreadyInstalled,
  facts,
  fingerprint,
  installedOn,
  told,
  uninstall,
  validFrom,
  validUntil,
} from "./installed.ts";

/** The keys for domains that name a plugin or an alias. The others share the key `acme`. */
const SLOTS = Array.from({ length: 6 }, (_, index) => `acmedomain${index}`);
const KEYS = ["acme", ...SLOTS];
/** Each domain waits for its DNS records in turn. */
const ORDER_TIMEOUT_MS = 3_600_000;

const domain = {
  domain: text("A name for the certificate to cover.", {
    required: true,
    check: matching(/^[a-z\d][\w-]*(\.[a-z\d][\w-]*)+$/i, "a full domain name. Proxmox orders no wildcards"),
  }),
  plugin: text("The DNS plugin that proves it. Without one, the node answers an HTTP challenge on port 80."),
  alias: text("Another domain, in whose zone the DNS challenge is answered."),
};

type Domain = StateOf<typeof domain>;

const takesSlot = ({ plugin, alias }: Domain): boolean => Boolean((plugin && plugin !== "standalone") || alias);

function meaningOf(domains: readonly Domain[]): string {
  const lines = domains.map(
    (each) => `${each.domain.toLowerCase()} ${each.plugin || "standalone"} ${each.alias || ""}`,
  );
  return lines.sort().join("\n");
}

function checkDomains(domains: readonly Domain[]): string | undefined {
  if (domains.length === 0) return "It needs at least one domain.";
  if (domains.filter(takesSlot).length > SLOTS.length) return "At most six domains can have a plugin or an alias.";
  const names = domains.map((each) => each.domain.toLowerCase());
  const twice = names.find((name, index) => names.indexOf(name) < index);
  return twice && `It has ${twice} twice. Remove one.`;
}

const attributes = {
  id: idOutput,
  node_name: nodeName,
  account: text("The ACME account that orders it.", { api: false, required: true, check: checkConfigId }),
  domains: field(types.list(types.object(domain)), "The domains to cover.", {
    api: false,
    required: true,
    check: checkDomains,
    same: (a, b) => meaningOf(a) === meaningOf(b),
  }),
  force: flag("Whether creating it may replace a certificate that the node has. Switching it on orders a new one.", {
    api: false,
    default: false,
  }),
  certificate: text("The certificate, in PEM form.", { ...told, api: "pem" }),
  ...facts,
  fingerprint,
  not_before: validFrom,
  not_after: validUntil,
};

type Order = StateOf<typeof attributes>;

const configPath = (node: string): string => apiPath`/nodes/${node}/config`;

function domainsIn(config: Row): Domain[] {
  const plain = splitList(optionsOf(config.acme).domains ?? "").map((name) => ({ domain: name }));
  const slotted = SLOTS.filter((key) => config[key]).map((key) => optionsOf(config[key], "domain"));
  return [...plain, ...slotted].map((each) => ({ domain: "", plugin: null, alias: null, ...each }));
}

function configFor({ account, domains }: Order): Row {
  const present = (options: Row) =>
    Object.fromEntries(Object.entries(options).flatMap(([name, value]) => (value ? [[name, String(value)]] : [])));
  const plain = domains.filter((each) => !takesSlot(each)).map((each) => each.domain);
  const slotted = domains.filter(takesSlot).map((each, index) => [SLOTS[index], printProperties(present(each))]);
  return { acme: printProperties(present({ account, domains: plain.join(";") })), ...Object.fromEntries(slotted) };
}

/** Makes the node's ACME keys those of `config`, and leaves its other keys. */
async function configure(api: Api, node: string, config: Row): Promise<void> {
  const set = KEYS.filter((key) => config[key]).map((key) => [key, textOf(config[key])]);
  const unset = KEYS.filter((key) => !config[key]).join(",") || undefined;
  await api.write("PUT", configPath(node), { ...Object.fromEntries(set), delete: unset }, { idempotent: true });
}

async function order(_: unknown, { kind, api, state }: Write<Order>): Promise<undefined> {
  const node = state.node_name;
  const before = await installedOn(api, node);
  if (kind === "create" && before && !state.force) throw alreadyInstalled(node, before, "force");
  const oldConfig = await unless(api.get<Row>(configPath(node)), "forbidden");
  await configure(api, node, configFor(state));
  const happened = async (): Promise<boolean> => (await installedOn(api, node))?.fingerprint !== before?.fingerprint;
  try {
    await api.task(
      "POST",
      apiPath`/nodes/${node}/certificates/acme/certificate`,
      { force: before !== undefined },
      { happened },
    );
  } catch (error) {
    // The node renews from its configuration, which must go on describing the certificate that it has.
    const refused = hasCode(error, "failed", "absent", "invalid", "forbidden") && !isAmbiguous(error);
    if (refused && oldConfig) await configure(api.aftermath(), node, oldConfig).catch(() => {});
    throw error;
  }
}

function needsOrder({ prior, state }: Write<Order>): boolean {
  if (!prior || (state.force && !prior.force)) return true;
  return prior.account !== state.account || meaningOf(prior.domains) !== meaningOf(state.domains);
}

export const acmeCertificate = defineObject({
  noun: "ACME certificate of node",
  description:
    "A node's certificate from an ACME authority, which the node then renews by itself.\n\nChanging the account or the domains orders a new one. Destroying it removes the certificate and the node's ACME settings, and revokes nothing.",
  collection: "/nodes/{node_name}/certificates/acme/certificate",
  path: "/nodes/{node_name}/certificates/acme/certificate",
  id: "{node_name}",
  importExample: "pve",
  adopt: false,
  adopts: true,
  attributes,
  timeout: (_, kind) => (kind === "create" || kind === "update" ? ORDER_TIMEOUT_MS : undefined),
  fetch: ({ node_name }, api) => installedOn(api, node_name),
  async derive(row, { node_name }, api) {
    const config = await unless(api.get<Row>(configPath(node_name)), "forbidden");
    if (!config) return {};
    // A domain counts only if the certificate covers it, so one that was replaced by hand is drift.
    const covered = (textsAt(row, "san") ?? []).map((name) => name.toLowerCase());
    const domains = domainsIn(config).filter((each) => covered.includes(each.domain.toLowerCase()));
    return { account: optionsOf(config.acme).account ?? "default", domains };
  },
  params: (_, write) => (needsOrder(write) ? { force: true } : {}),
  send: {
    create: order,
    update: order,
    async delete(_, { api, state }) {
      await configure(api, state.node_name, {});
      await uninstall(api, state.node_name);
    },
  },
});
