import { asOutputs, defineObject, listDataSource, objectDataSource, textOf } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { unless } from "../../pve/errors.ts";
import { type Codec, field, flag, integer, text, textMap, types } from "../../schema/attributes.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { textIfKnown } from "../../schema/values.ts";
import { withTwin } from "../../schema/write-only.ts";
import { checkConfigId } from "../node/fields.ts";

type Settings = Readonly<Record<string, string>>;

/** The server takes `KEY=value` lines in base64, and gives them back as plain text. */
const dataCodec: Codec<Settings> = {
  encode(settings) {
    const given = Object.entries(settings).filter(([, value]) => value !== null);
    const lines = given.map(([key, value]) => `${key}=${value.replace(/[\r\n]+$/, "")}`);
    return Buffer.from(lines.sort().join("\n")).toString("base64");
  },
  decode(stored) {
    const lines = stored.split(/\r?\n/).filter((line) => line !== "");
    return Object.fromEntries(lines.map((line) => [line.split("=")[0], line.split("=").slice(1).join("=")]));
  },
  normalize: (encoded) => encoded,
};

const dataOptions = {
  api: "data",
  codec: dataCodec,
  checkKey: matching(/^[^=\r\n]+$/, "a variable's name"),
  check(settings: Settings): string | undefined {
    const broken = Object.keys(settings).find((key) => /[\r\n]./.test(settings[key] ?? ""));
    return broken && `The value of ${broken} has several lines. Proxmox can store only one.`;
  },
};

export const dnsPlugin = defineObject({
  noun: "ACME DNS plugin",
  description: "The credentials with which nodes answer DNS challenges.",
  collection: "/cluster/acme/plugins",
  path: "/cluster/acme/plugins/{plugin}",
  id: "{plugin}",
  importExample: "cloudflare",
  adopt: {
    async find({ api }) {
      const plugins = await unless(
        api.get<{ plugin: string }[]>("/cluster/acme/plugins", { type: "dns" }),
        "forbidden",
      );
      if (!plugins)
        api.caller.warn(
          "ACME DNS plugins were not looked for",
          "Proxmox lists them only to a login with Sys.Modify on /.",
        );
      return (plugins ?? []).map(({ plugin }) => ({ plugin }));
    },
  },
  fixed: { type: "dns" },
  attributes: {
    plugin: text("Its name in Proxmox.", { api: "id", required: true, replace: true, check: checkConfigId }),
    api: text("The DNS provider, by its name in acme.sh, such as `cf` or `aws`.", { required: true }),
    ...withTwin(
      "data",
      textMap("The provider's variables. They show in plans unless wrapped in `sensitive()`.", dataOptions),
      { versionOptional: true },
    ),
    disable: flag("Whether it is switched off."),
    validation_delay: integer("The seconds to wait for DNS records to spread.", {
      api: "validation-delay",
      default: 30,
      min: 0,
      max: 172_800,
    }),
    digest: text("The digest of the file of all plugins. If it is set, a plan is refused unless the file has it.", {
      api: false,
      computed: true,
      volatile: true,
    }),
  },
  plan({ prior, config }) {
    const digest = textIfKnown(config, "digest");
    if (digest === undefined || digest === prior?.digest) return;
    throw new Problem("The ACME plugins do not have this digest", "They have changed since. Remove digest.", [
      "digest",
    ]);
  },
  derive: (row, { digest, data }) => ({
    digest: textOf(row.digest),
    // Only an import, which knows no digest yet, can be sure that the data was not given as write-only.
    data: digest || !row.data ? data : dataCodec.decode(textOf(row.data)),
  }),
});

const plugin = {
  ...asOutputs(dnsPlugin.attributes, ["validation_delay"]),
  api: text("The DNS provider.", { output: true, serverDefault: "" }),
  data: textMap("The provider's variables.", { output: true, codec: dataCodec, serverDefault: {} }),
  plugin: text("Its name in Proxmox.", { output: true }),
  type: text("`dns` or `standalone`.", { output: true }),
  digest: text("The digest of the file of all plugins.", { output: true }),
};

/** Standalone plugins can be read too. */
const anyPlugin = { ...dnsPlugin, declaration: { ...dnsPlugin.declaration, noun: "ACME plugin", fixed: undefined } };

export const pluginDataSource = objectDataSource(anyPlugin, {
  description: "Reads one ACME plugin, its credentials included.",
  omit: ["disable"],
  attributes: { type: plugin.type, digest: plugin.digest, api: plugin.api, data: plugin.data },
  derive: () => ({}),
});

export const pluginsDataSource = listDataSource({
  description: "Lists the ACME plugins, their credentials included.",
  path: "/cluster/acme/plugins",
  item: { attributes: plugin },
  sortBy: "plugin",
  attributes: { plugins: field(types.list(types.object(plugin)), "The plugins, sorted by name.", { output: true }) },
  result: (plugins) => ({ plugins }),
});
