import { defineObject, idOutput, needs } from "../../objects/index.ts";
import { parseProperties } from "../../pve/formats/property-string.ts";
import { type Codec, flag, integer, text } from "../../schema/attributes.ts";
import { flagCodec, trimmedCodec } from "../../schema/codecs.ts";
import { withTwin } from "../../schema/write-only.ts";
import { realmName } from "./fields.ts";

const endpoint = {
  collection: "/access/domains",
  path: "/access/domains/{realm}",
  id: "{realm}",
  digest: true,
} as const;

const common = {
  id: idOutput,
  realm: realmName,
  comment: text("What the login form calls the realm.", { codec: trimmedCodec }),
};

const DEFAULT_REALM = "Whether the login form offers this realm first. Only one realm can be the default.";

/** The server sorts these options, and rewrites the older `full` and `purge` as `remove-vanished`. */
const syncOptionsCodec: Codec<string> = {
  ...trimmedCodec,
  normalize(stored) {
    const { full = "", purge = "", ...options } = parseProperties(stored.trim());
    const vanished = [flagCodec.decode(full) && "entry;properties", flagCodec.decode(purge) && "acl"].filter(Boolean);
    if (vanished.length > 0) options["remove-vanished"] ??= vanished.join(";");
    if (options["enable-new"]) options["enable-new"] = flagCodec.encode(flagCodec.decode(options["enable-new"]));
    return Object.entries(options).sort().join(" ");
  },
};

export const ldapRealm = defineObject({
  ...endpoint,
  noun: "LDAP realm",
  description: "A realm whose users log in against an LDAP directory.",
  importExample: "corp",
  fixed: { type: "ldap" },
  attributes: {
    ...common,
    default: flag(DEFAULT_REALM, { default: false }),
    server1: text("The directory's host name or address.", { required: true }),
    server2: text("The server to fall back on."),
    port: integer("The port, if it is not the mode's usual one.", { min: 1, max: 65535 }),
    mode: text("How the connection is protected.", { oneOf: ["ldap", "ldaps", "ldap+starttls"] }),
    secure: flag("Whether to use LDAPS.", { default: false, conflicts: ["mode"], deprecated: "Use mode instead." }),
    ssl_version: text("The TLS version to use.", {
      api: "sslversion",
      oneOf: ["tlsv1", "tlsv1_1", "tlsv1_2", "tlsv1_3"],
    }),
    verify: flag("Whether to verify the server's certificate.", { default: false }),
    ca_path: text("The file or directory of trusted certificates on the nodes.", { api: "capath" }),
    cert_path: text("The client certificate's path on the nodes.", { api: "cert" }),
    cert_key_path: text("The path of that certificate's key.", { api: "certkey" }),
    base_dn: text("Where users are searched for.", { required: true }),
    bind_dn: text("The account that searches the directory."),
    ...withTwin("bind_password", text("That account's password.", { api: "password", sensitive: true })),
    user_attr: text("The attribute that holds a user's name.", { default: "uid" }),
    case_sensitive: flag("Whether letter case matters in user names.", { api: "case-sensitive", default: true }),
    user_classes: text("The object classes of users, separated by commas."),
    filter: text("An LDAP filter for the users to synchronise."),
    group_dn: text("Where groups are searched for, if not under `base_dn`."),
    group_classes: text("The object classes of groups, separated by commas."),
    group_filter: text("An LDAP filter for the groups to synchronise."),
    group_name_attr: text("The attribute that holds a group's name."),
    sync_attributes: text("Which attribute fills which user field, such as `email=mail,firstname=givenName`."),
    sync_defaults_options: text("What a synchronisation does by default, such as `scope=both,enable-new=1`.", {
      api: "sync-defaults-options",
      codec: syncOptionsCodec,
    }),
  },
  validate: needs({
    bind_password: "bind_dn",
    bind_password_wo: "bind_dn",
    cert_path: "cert_key_path",
    cert_key_path: "cert_path",
  }),
});

export const openIdRealm = defineObject({
  ...endpoint,
  noun: "OpenID realm",
  description: "A realm whose users log in through an OpenID Connect provider.",
  importExample: "sso",
  fixed: { type: "openid" },
  attributes: {
    ...common,
    default: flag(DEFAULT_REALM, { computed: true, serverDefault: false }),
    issuer_url: text("The provider's issuer URL.", { api: "issuer-url", required: true }),
    client_id: text("The client's ID at the provider.", { api: "client-id", required: true }),
    ...withTwin("client_key", text("The client's secret.", { api: "client-key", sensitive: true }), {
      versionOptional: true,
    }),
    autocreate: flag("Whether an unknown user is created at first login.", { computed: true, serverDefault: false }),
    username_claim: text("The claim that user names are made from.", { api: "username-claim", replace: true }),
    groups_claim: text("The claim that lists a user's groups.", { api: "groups-claim", since: "8.4" }),
    groups_autocreate: flag("Whether unknown groups are created.", {
      api: "groups-autocreate",
      computed: true,
      serverDefault: false,
      since: "8.4",
    }),
    groups_overwrite: flag("Whether each login replaces all of the user's groups.", {
      api: "groups-overwrite",
      computed: true,
      serverDefault: false,
      since: "8.4",
    }),
    scopes: text("The scopes to ask for, separated by spaces.", { computed: true, serverDefault: "email profile" }),
    prompt: text("Whether the provider asks again for a login or for consent, such as `login`."),
    acr_values: text("The authentication context classes to ask for.", { api: "acr-values" }),
    audiences: text("Further audiences to accept beside the client's ID.", { since: "9.2" }),
    query_userinfo: flag("Whether claims are also fetched from the userinfo endpoint.", {
      api: "query-userinfo",
      computed: true,
      serverDefault: true,
      since: "8.4",
    }),
  },
});
