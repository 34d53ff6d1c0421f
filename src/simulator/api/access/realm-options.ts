/** The keys of a realm's definition, and which of them each type takes. */
import { address, checked, listOf } from "../../core/formats.ts";
import { flag, integer, oneOf, only, required, text } from "../../core/params.ts";
import { properties } from "../../core/properties.ts";

export const syncParams = {
  scope: oneOf("users groups both"),
  "remove-vanished": text({ pattern: /((acl|properties|entry);)*(acl|properties|entry)|none/ }),
  "enable-new": flag,
  full: flag,
  purge: flag,
};
export const syncDefaults = properties(syncParams);

export const realmTfa = properties({
  type: required(oneOf("yubico oath")),
  id: text(),
  key: text(),
  url: text(),
  digits: integer(6, 8),
  step: integer(10),
});

const short = text({ maxLength: 256 });
const filter = text({ maxLength: 2048 });
const attribute = checked(/^[a-zA-Z0-9]+$/, "value '%s' does not look like a simple ldap attribute name");
const server = { ...address, maxLength: 256 };

/** Keys that an update may carry. */
export const realmOptions = {
  comment: text({ maxLength: 4096 }),
  default: flag,
  tfa: { ...realmTfa, maxLength: 128 },

  base_dn: short,
  bind_dn: short,
  capath: text(),
  "case-sensitive": flag,
  cert: text(),
  certkey: text(),
  domain: text({ maxLength: 256, pattern: /\S+/ }),
  filter,
  group_classes: listOf(attribute),
  group_dn: short,
  group_filter: filter,
  group_name_attr: { ...attribute, maxLength: 256 },
  mode: oneOf("ldap ldaps ldap+starttls"),
  password: text(),
  port: integer(1, 65535),
  secure: flag,
  server1: server,
  server2: server,
  sslversion: oneOf("tlsv1 tlsv1_1 tlsv1_2 tlsv1_3"),
  "sync-defaults-options": syncDefaults,
  sync_attributes: text({ pattern: /\w+=[^,]+(,\s*\w+=[^,]+)*/ }),
  user_attr: text({ maxLength: 256, pattern: /\S{2,}/ }),
  user_classes: listOf(attribute),
  verify: flag,

  "acr-values": text({ pattern: /[^\p{Cc} <>#"]*/u }),
  audiences: only(9, text({ pattern: /[^\p{Cc} <>#"]*/u })),
  autocreate: flag,
  "client-id": short,
  "client-key": short,
  "groups-autocreate": flag,
  "groups-claim": text({ maxLength: 256, pattern: /[\w.-]+/ }),
  "groups-overwrite": flag,
  "issuer-url": short,
  prompt: text({ pattern: /\S+/ }),
  "query-userinfo": flag,
  scopes: text(),
};

const DIRECTORY =
  "tfa server2 base_dn bind_dn user_attr port secure sslversion verify capath cert certkey filter sync_attributes " +
  "user_classes group_dn group_name_attr group_filter group_classes sync-defaults-options mode case-sensitive";

/** Beside `comment` and `default`; separated by spaces. */
export const REALM_KEYS: Readonly<Record<string, { required?: string; optional: string }>> = {
  pam: { optional: "tfa" },
  pve: { optional: "tfa" },
  ldap: { required: "server1 base_dn user_attr", optional: DIRECTORY },
  ad: { required: "server1 domain", optional: DIRECTORY },
  openid: {
    required: "issuer-url client-id",
    optional:
      "client-key autocreate username-claim groups-claim groups-autocreate groups-overwrite prompt scopes acr-values audiences query-userinfo",
  },
};
