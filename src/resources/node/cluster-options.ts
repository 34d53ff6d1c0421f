import { isIP } from "node:net";
import { holdsSettings } from "../../objects/adoption.ts";
import { defineObject, idOutput, needs, optionsOf, requireVersion } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { flag, integer, object, text } from "../../schema/attributes.ts";
import { caselessCodec, trimmedCodec } from "../../schema/codecs.ts";
import { numberIfKnown } from "../../schema/values.ts";
import { withTwin } from "../../schema/write-only.ts";
import { notesCodec } from "./fields.ts";

const KEYBOARDS = "da de de-ch en-gb en-us es fi fr fr-be fr-ca fr-ch hu is it ja lt mk nl no pl pt pt-br sl sv tr";
const LANGUAGES = "ar ca da de en es eu fa fr he hr it ja ka kr nb nl nn pl pt_BR ru sl sv tr ukr zh_CN zh_TW";
const DYNAMIC_SCHEDULING = "9.1";

const limit = (option: string, what: string) =>
  integer(`The bandwidth limit for ${what}, in KiB/s.`, { api: "bwlimit", option, min: 0 });

const rebalancing = (suffix: string) => ({
  api: "crs",
  option: `ha-auto-rebalance${suffix}`,
  since: DYNAMIC_SCHEDULING,
});

const when = ["always", "never"];

function checkCidr(network: string): string | undefined {
  const [, address = ""] = /^(.+)\/\d+$/.exec(network.trim()) ?? [];
  return isIP(address)
    ? undefined
    : `${JSON.stringify(network)} is not valid. It must be a network such as "10.0.0.0/24".`;
}

const needsRebalancing = needs(
  Object.fromEntries(
    ["hold_duration", "margin", "method", "threshold"].map((name) => [
      `crs_ha_auto_rebalance_${name}`,
      "crs_ha_auto_rebalance",
    ]),
  ),
);

export const clusterOptions = defineObject({
  noun: "datacenter configuration of the",
  description:
    "The datacenter's options.\n\nAn option that the configuration never mentions is left alone. One that it stops mentioning is unset, as are all of its options when it is destroyed.",
  path: "/cluster/options",
  id: "cluster",
  parseId: () => ({}),
  importExample: "cluster",
  // The installer sets the first, and the server adds the others to its answer.
  adopt: { leaveOut: (row) => !holdsSettings(row, "keyboard", "mac_prefix", "allowed-tags") },
  sharedWithOthers: true,
  onDestroy: "unset",
  attributes: {
    id: idOutput,
    description: text("The notes that the web interface shows for the datacenter, in Markdown.", { codec: notesCodec }),
    keyboard: text("The default keyboard layout of consoles.", { oneOf: KEYBOARDS.split(" ") }),
    language: text("The default language of the web interface.", { oneOf: LANGUAGES.split(" ") }),
    console: text("The default console viewer. The server takes `applet` to mean `html5`.", {
      oneOf: ["applet", "vv", "html5", "xtermjs"],
      codec: { ...trimmedCodec, normalize: (viewer) => viewer.replace("applet", "html5") },
    }),
    email_from: text("The sender of notification mails.", { codec: trimmedCodec }),
    ...withTwin(
      "http_proxy",
      text("The proxy for downloads, with its login if it has one.", {
        codec: trimmedCodec,
        check: (url) => (/^\s*(http:\/\/|$)/.test(url) ? undefined : 'It must begin with "http://".'),
      }),
    ),
    mac_prefix: text("The first bytes of generated MAC addresses.", {
      computed: true,
      serverDefault: "BC:24:11",
      codec: caselessCodec,
      check: matching(/^[\da-f][02468ace](:[\da-f]{2}){0,2}(:[\da-f]?)?$/i, 'a unicast prefix such as "BC:24:11"'),
    }),
    max_workers: integer("How many tasks of a bulk action a node runs at once.", { min: 1 }),
    ha_shutdown_policy: text("What becomes of HA guests when their node shuts down.", {
      api: "ha",
      option: "shutdown_policy",
      oneOf: ["freeze", "failover", "migrate", "conditional"],
    }),
    migration_type: text("Whether migrations are encrypted.", {
      api: "migration",
      option: "type",
      oneOf: ["secure", "insecure"],
    }),
    migration_cidr: text("The network that carries migrations.", {
      api: "migration",
      option: "network",
      codec: caselessCodec,
      check: checkCidr,
    }),
    bandwidth_limit_default: limit("default", "whatever has no limit of its own"),
    bandwidth_limit_clone: limit("clone", "cloning"),
    bandwidth_limit_migration: limit("migration", "migrations"),
    bandwidth_limit_move: limit("move", "moving disks"),
    bandwidth_limit_restore: limit("restore", "restoring backups"),
    crs_ha: text("How the HA manager chooses nodes. `dynamic` needs Proxmox VE 9.1.", {
      api: "crs",
      option: "ha",
      computed: true,
      oneOf: ["basic", "static", "dynamic"],
    }),
    crs_ha_rebalance_on_start: flag("Whether an HA guest goes to the best node when it starts.", {
      api: "crs",
      option: "ha-rebalance-on-start",
    }),
    crs_ha_auto_rebalance: flag("Whether running HA guests are moved to even out the load.", rebalancing("")),
    crs_ha_auto_rebalance_threshold: integer("The imbalance that starts a move, in percent.", {
      ...rebalancing("-threshold"),
      min: 0,
      max: 100,
    }),
    crs_ha_auto_rebalance_hold_duration: integer("For how many HA rounds the imbalance must last.", {
      ...rebalancing("-hold-duration"),
      min: 0,
    }),
    crs_ha_auto_rebalance_margin: integer("The least gain for which a guest is moved, in percent.", {
      ...rebalancing("-margin"),
      min: 0,
      max: 100,
    }),
    crs_ha_auto_rebalance_method: text("How possible moves are scored.", {
      ...rebalancing("-method"),
      oneOf: ["bruteforce", "topsis"],
    }),
    next_id: object(
      "The range of automatic VMIDs.",
      {
        lower: integer("The first VMID of the range.", { min: 100, max: 999_999_999 }),
        upper: integer("The first VMID beyond it.", { min: 100, max: 1_000_000_000 }),
      },
      { api: "next-id" },
    ),
    notify: object("Notification settings from before matchers existed.", {
      ha_fencing_mode: text("Whether to tell of fenced nodes.", { option: "fencing", oneOf: when }),
      ha_fencing_target: text("Where to tell of them.", { option: "target-fencing" }),
      package_updates: text("Whether to tell of updates.", { option: "package-updates", oneOf: ["auto", ...when] }),
      package_updates_target: text("Where to tell of them.", { option: "target-package-updates" }),
      replication: text("Whether to tell of failed replications.", { oneOf: when }),
      replication_target: text("Where to tell of them.", { option: "target-replication" }),
    }),
  },
  validate(config, report) {
    needsRebalancing(config, report);
    const [lower, upper] = [numberIfKnown(config, "next_id", "lower"), numberIfKnown(config, "next_id", "upper")];
    if (lower === undefined || upper === undefined || lower <= upper) return;
    report.error("Invalid next_id", `lower (${lower}) is above upper (${upper}). Swap them.`, ["next_id"]);
  },
  async plan({ config }, op) {
    if (config.crs_ha !== "dynamic" || !op.provider) return;
    await requireVersion(op.provider.client.api(op), { since: DYNAMIC_SCHEDULING }, 'crs_ha = "dynamic"', ["crs_ha"]);
  },
  // The server refuses a migration network without a type, though the type has a default.
  params: ({ migration, ...params }) =>
    typeof migration === "string"
      ? { ...params, migration: optionsOf(migration).type ? migration : `type=secure,${migration}` }
      : params,
  // Each write carries sub-options that it has just read, and there is no digest to guard them.
  around: (perform, { api }) => api.queue("cluster options", perform),
});
