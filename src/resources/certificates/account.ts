import { apiOf, defineDataSource } from "../../objects/connection.ts";
import { asOutputs, column, defineObject, listDataSource, type Row } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { type Codec, object, text, textList, textSet } from "../../schema/attributes.ts";
import { splitList, trimmedCodec } from "../../schema/codecs.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { isKnown, textAt, textsAt } from "../../schema/values.ts";
import { secretAt, withTwin } from "../../schema/write-only.ts";
import { checkConfigId } from "../node/fields.ts";

const addresses = (contact: string): string => splitList(contact.replaceAll("mailto:", "")).join(",");

const contactCodec: Codec<string> = {
  encode: addresses,
  decode: addresses,
  normalize: addresses,
  // Let's Encrypt no longer keeps the addresses that it is given.
  accepts: (_, held) => held === "",
};

const output = { output: true, api: false } as const;

export const account = defineObject({
  noun: "ACME account",
  description:
    "An account with a certificate authority. Destroying it deactivates the account for good.\n\nProxmox lets only `root@pam` manage accounts, logged in with a password.",
  collection: "/cluster/acme/account",
  path: "/cluster/acme/account/{name}",
  id: "{name}",
  importExample: "default",
  tasks: true,
  unreadable: ["tos"],
  attributes: {
    name: text("Its name in Proxmox.", { default: "default", replace: true, check: checkConfigId }),
    contact: text("The mail address for the authority's notices, or several separated by commas.", {
      required: true,
      codec: contactCodec,
      check: (contact) =>
        matching(/^[^@,]+@[^@,]+(,[^@,]+@[^@,]+)*$/, "one or more mail addresses")(addresses(contact)),
    }),
    directory: text("The URL of the authority's directory. By default it is Let's Encrypt.", {
      replace: true,
      serverDefault: "https://acme-v02.api.letsencrypt.org/directory",
      codec: trimmedCodec,
      check: matching(/^\s*https?:\/\/\S+\s*$/, "an HTTP or HTTPS URL"),
    }),
    tos: text("The URL of the terms of service. Giving it at registration agrees to them.", { api: "tos_url" }),
    ...withTwin(
      "eab_kid",
      text("The key ID for external account binding.", { api: "eab-kid", sensitive: true, replace: true }),
    ),
    ...withTwin("eab_hmac_key", text("Its HMAC key.", { api: "eab-hmac-key", sensitive: true, replace: true })),
    location: text("The account's URL at the authority.", output),
    created_at: text("When it was registered.", output),
  },
  validate(config, report) {
    const [missing, other] = ["eab_kid", "eab_hmac_key"].filter((name) => secretAt(config, name) === null);
    const given = missing === "eab_kid" ? "eab_hmac_key" : "eab_kid";
    if (!missing || other || !isKnown(secretAt(config, given))) return;
    report.error(`Invalid ${given}`, `It needs ${missing}. Set both, or neither.`, [given]);
  },
  plan({ prior, planned, replace }, op) {
    if (!prior || replace.length > 0 || planned.tos === prior.tos) return;
    const detail = "Terms are agreed to only at registration. Replace the account if the authority wants that again.";
    op.warn(`Changing tos does not change the ACME account ${prior.name}`, detail, ["tos"]);
  },
  reshape: (row) => ({ ...row, contact: textsAt(row, "account", "contact") ?? [] }),
  derive: (row, { location, tos }) => ({
    // Only an import, which knows no location yet, takes the terms from the server.
    tos: location ? tos : (textAt(row, "tos") ?? null),
    location: textAt(row, "location") ?? "",
    created_at: textAt(row, "account", "createdAt") ?? "",
  }),
  params: (params, { kind }) => (kind === "update" ? (params.contact ? { contact: params.contact } : {}) : params),
});

export const accountDataSource = defineDataSource({
  description: "Reads one ACME account. It needs `root@pam`, logged in with a password.",
  attributes: {
    ...asOutputs(account.attributes, ["directory", "location", "tos"]),
    name: text("Its name in Proxmox. By default it is `default`."),
    account: object(
      "What the authority holds.",
      {
        contact: textList("Its contacts, as `mailto:` URLs.", output),
        created_at: text("When it was registered.", output),
        status: text("`valid`, `deactivated` or `revoked`.", output),
      },
      output,
    ),
  },
  async read(config, op) {
    const name = config.name || "default";
    const row = await unless(apiOf(op).get<Row>(apiPath`/cluster/acme/account/${name}`), "absent");
    if (!row) throw new Problem(`There is no ACME account ${name}`, "Check the name.", ["name"]);
    const told = (...path: string[]): string => textAt(row, ...path) ?? "";
    const contact = textsAt(row, "account", "contact") ?? [];
    return {
      ...{ directory: told("directory"), location: told("location"), tos: told("tos") },
      account: { contact, created_at: told("account", "createdAt"), status: told("account", "status") },
    };
  },
});

export const accountsDataSource = listDataSource({
  description: "Lists the ACME accounts.",
  path: "/cluster/acme/account",
  item: { attributes: { name: text("Its name.") } },
  sortBy: "name",
  attributes: { accounts: textSet("The accounts' names.", output) },
  result: (accounts) => ({ accounts: column(accounts, "name") }),
});
