import { fail } from "../../core/errors.ts";
import { checked, cidr, configId, email, listOf, orEmpty, tagList } from "../../core/formats.ts";
import { decimal, flag, integer, oneOf, only, type Params, required, text } from "../../core/params.ts";
import { type PropertyString, properties } from "../../core/properties.ts";
import { anyUser, get, needs, put } from "../../core/route.ts";
import { splitList } from "../../core/text.ts";
import { allowedTags } from "../../guests/rules.ts";

export const nextIdRange = properties(
  { lower: integer(100, 999_999_999), upper: integer(100, 1_000_000_000) },
  {
    verify: ({ lower = "100", upper = "1000000" }) => {
      if (Number(lower) > Number(upper)) fail(`lower (${lower}) must be lower than upper (${upper})`);
    },
  },
);

const channel = { type: required(oneOf("secure insecure")), network: cidr };
const when = oneOf("always never");

/** These read back as objects. */
const STRUCTURED: Readonly<Record<string, PropertyString>> = {
  "next-id": nextIdRange,
  crs: properties({
    ha: oneOf("basic static dynamic", "basic static"),
    "ha-rebalance-on-start": flag,
    "ha-auto-rebalance": only(9, flag),
    "ha-auto-rebalance-hold-duration": only(9, { ...decimal(0), requires: "ha-auto-rebalance" }),
    "ha-auto-rebalance-margin": only(9, { ...decimal(0), requires: "ha-auto-rebalance" }),
    "ha-auto-rebalance-method": only(9, { ...oneOf("bruteforce topsis"), requires: "ha-auto-rebalance" }),
    "ha-auto-rebalance-threshold": only(9, { ...decimal(0), requires: "ha-auto-rebalance" }),
  }),
  ha: properties({ shutdown_policy: required(oneOf("freeze failover conditional migrate")) }),
  migration: properties(channel, { defaultKey: "type" }),
  replication: only(9, properties(channel, { defaultKey: "type" })),
  notify: properties({
    "package-updates": oneOf("auto always never"),
    fencing: when,
    replication: when,
    "target-package-updates": text(),
    "target-fencing": text(),
    "target-replication": text(),
  }),
  "tag-style": properties({
    shape: oneOf("full circle dense none"),
    "color-map": text(),
    ordering: oneOf("config alphabetical"),
    "case-sensitive": flag,
  }),
  u2f: properties({ appid: text(), origin: text() }),
  webauthn: properties({ rp: text(), origin: text(), id: text(), "allow-subdomains": flag }),
  "user-tag-access": properties({ "user-allow": oneOf("none list existing free"), "user-allow-list": tagList }),
};

const limit = decimal(0);
const SETTINGS: Params = {
  ...STRUCTURED,
  bwlimit: properties({ default: limit, restore: limit, migration: limit, clone: limit, move: limit }),
  console: oneOf("applet vv html5 xtermjs"),
  "consent-text": text({ maxLength: 65536 }),
  description: text({ maxLength: 65536 }),
  email_from: orEmpty(email),
  fencing: oneOf("watchdog hardware both"),
  http_proxy: text({ pattern: /http:\/\/.*/ }),
  keyboard: oneOf("de de-ch da en-gb en-us es fi fr fr-be fr-ca fr-ch hu is it ja lt mk nl no pl pt pt-br sv sl tr"),
  language: oneOf("ar ca da de en es eu fa fr hr he it ja ka kr nb nl nn pl pt_BR ru sl sv tr ukr zh_CN zh_TW"),
  mac_prefix: checked(
    /^[a-f0-9][02468ace](:[a-f0-9]{2}){0,2}(:[a-f0-9]?)?$/i,
    "value is not a valid unicast MAC address prefix",
  ),
  max_workers: integer(1),
  migration_unsecure: flag,
  "registered-tags": tagList,
};

function present(key: string, value: string): unknown {
  if (key === "registered-tags") return splitList(value);
  if (key === "console" && value === "applet") return "html5";
  if (key === "description") return value && `${value.trimEnd()}\n`;
  const options = STRUCTURED[key]?.parse(value);
  if (options?.["user-allow-list"]) return { ...options, "user-allow-list": splitList(options["user-allow-list"]) };
  return options ?? (key === "max_workers" ? Number(value) : value);
}

export const optionRoutes = [
  get("/cluster/options", { allow: anyUser }, (call) => {
    const stored = Object.entries({ description: "", mac_prefix: "BC:24:11", ...call.cluster.options });
    const visible = stored.filter(
      ([key]) => call.caller.can("/", "Sys.Audit") || key === "console" || key === "tag-style",
    );
    return {
      ...Object.fromEntries(visible.map(([key, value]) => [key, present(key, value)])),
      "allowed-tags": allowedTags(call).tags,
    };
  }),

  put(
    "/cluster/options",
    { allow: needs("/", "Sys.Modify"), params: { ...SETTINGS, delete: listOf(configId) } },
    ({ cluster, raw }) =>
      cluster.locked("file-datacenter_cfg", () => {
        const { delete: unset, ...settings } = raw;
        Object.assign(cluster.options, settings);
        for (const key of splitList(unset)) delete cluster.options[key];
      }),
  ),
];
